"""Shamir's secret sharing: any `threshold` shares give the secret, and fewer say nothing of it."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Annotated

from msgspec import Meta

from p2pnb.privacy.masks import KEY_BYTES

PRIME = 2**256 + 297
"""The first prime above every key."""

_SHARE_BYTES = KEY_BYTES + 1
_SPARE_BYTES = 16  # Reducing a longer draw leaves a bias below 2^-128.

Share = Annotated[bytes, Meta(min_length=_SHARE_BYTES, max_length=_SHARE_BYTES)]


def split(secret: bytes, threshold: int, holders: int, draw: Callable[[int], bytes]) -> list[bytes]:
    """A share for each holder. `draw` gives that many secret bytes."""
    coefficients = [int.from_bytes(draw(KEY_BYTES + _SPARE_BYTES)) % PRIME for _ in range(threshold - 1)]
    coefficients.append(int.from_bytes(secret))
    shares = []
    for x in range(1, holders + 1):
        y = 0
        for coefficient in coefficients:
            y = y * x + coefficient
        shares.append((y % PRIME).to_bytes(_SHARE_BYTES))
    return shares


def combine(shares: Mapping[int, bytes]) -> bytes:
    """The secret, from enough shares by their places in `split`'s list. Too few give noise."""
    points = {place + 1: int.from_bytes(share) for place, share in shares.items()}
    secret = 0
    for x, y in points.items():
        others = [other for other in points if other != x]
        secret += y * prod(others) * pow(prod(other - x for other in others), -1, PRIME)
    return (secret % PRIME).to_bytes(_SHARE_BYTES)[-KEY_BYTES:]
