"""One seed, many independent random streams."""

from hashlib import sha256


def stream_seed(seed: int, *purpose: str) -> int:
    """A 64-bit seed for one purpose, so that drawing more for one never shifts another."""
    return int.from_bytes(sha256(repr((seed, *purpose)).encode()).digest()[:8])
