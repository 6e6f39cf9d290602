"""Classifiers, and the algebra that counts a join without building it. No I/O."""
