"""Pairwise masks: two peers agree on a seed, and one adds its noise where the other subtracts it."""

import hashlib
from collections.abc import Iterable
from typing import Annotated

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from msgspec import Meta, msgpack

KEY_BYTES = 32
Key = Annotated[bytes, Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]
"""A public key, a seed or a digest."""

AGREEMENT_NS = 60_000
"""The modelled time to make a key pair, or to agree on a seed."""
NOISE_NS_PER_BYTE = 1
"""The modelled time to make a byte of noise and add it."""


def digest(*parts: object) -> bytes:
    """SHA-256 of anything that a message could carry."""
    return hashlib.sha256(msgpack.encode(parts)).digest()


class KeyPair:
    """An X25519 key pair for one run."""

    def __init__(self, secret: bytes) -> None:
        self._private = X25519PrivateKey.from_private_bytes(secret)
        self.public = self._private.public_key().public_bytes_raw()

    def seed_with(self, public: bytes) -> bytes:
        """The seed that only this pair and that key's owner can work out. A weak key is a `ValueError`."""
        point = self._private.exchange(X25519PublicKey.from_public_bytes(public))
        return digest("pairwise mask", point, sorted([self.public, public]))


def noise(seed: bytes, size_bytes: int, stream: int = 0) -> bytes:
    """Uniform bytes: AES-256 in counter mode. A seed's streams are independent of each other."""
    counter = (stream << 64).to_bytes(16)
    return Cipher(algorithms.AES(seed), modes.CTR(counter)).encryptor().update(bytes(size_bytes))


def noise_words(seed: bytes, shape: tuple[int, ...], stream: int = 0) -> np.ndarray:
    """The same noise as an array of 64-bit words."""
    return np.frombuffer(noise(seed, 8 * int(np.prod(shape)), stream), "<u8").reshape(shape)


def sign(name: str, partner: str) -> int:
    """Whether a peer adds or subtracts the noise that it shares with a partner."""
    return 1 if name < partner else -1


def add_up(vectors: Iterable[bytes], masks: Iterable[tuple[int, bytes]], size_bytes: int) -> bytes:
    """The sum of the vectors and of each (sign, seed)'s noise, each read as one long integer that wraps."""
    total = sum(int.from_bytes(vector, "little") for vector in vectors)
    total += sum(way * int.from_bytes(noise(seed, size_bytes), "little") for way, seed in masks)
    return (total & ((1 << 8 * size_bytes) - 1)).to_bytes(size_bytes, "little")
