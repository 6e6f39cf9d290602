"""Ciphers, masks, and what a message discloses. No I/O."""
