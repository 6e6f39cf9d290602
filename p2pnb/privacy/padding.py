"""Records of any length as random-looking plaintexts of one size, which may be shuffled.

A plaintext is a fresh nonce, then, under a stream drawn from that nonce: the record's name and
length, this piece's place in it, and the piece. So equal records share no run of bytes.
"""

import struct
from collections.abc import Iterable
from hashlib import shake_256

SECRET_BYTES = 32

_NONCE_BYTES = 16
_HEAD = struct.Struct("!12sII")


def pad(records: Iterable[bytes], size_bytes: int, secret: bytes) -> list[bytes]:
    """A plaintext for each record, or several for a long one. How many does not depend on `secret`."""
    room = size_bytes - _NONCE_BYTES - _HEAD.size
    plaintexts = []
    for number, record in enumerate(records):
        name = shake_256(secret + b"name %d" % number).digest(12)
        for start in range(0, max(len(record), 1), room):
            nonce = shake_256(secret + b"nonce %d %d" % (number, start)).digest(_NONCE_BYTES)
            body = _HEAD.pack(name, len(record), start) + record[start : start + room].ljust(room, b"\0")
            plaintexts.append(nonce + _scrambled(body, nonce))
    return plaintexts


def unpad(plaintexts: Iterable[bytes]) -> list[bytes]:
    """The records, in no particular order. `ValueError` if a piece is missing or damaged."""
    pieces: dict[tuple[bytes, int], dict[int, bytes]] = {}
    for plain in plaintexts:
        body = _scrambled(plain[_NONCE_BYTES:], plain[:_NONCE_BYTES])
        if len(body) <= _HEAD.size:
            raise ValueError("a piece of a record is cut short")
        name, length, start = _HEAD.unpack_from(body)
        pieces.setdefault((name, length), {})[start] = body[_HEAD.size :]
    return [_joined(parts, length) for (_, length), parts in pieces.items()]


def _joined(parts: dict[int, bytes], length: int) -> bytes:
    record = b"".join(parts[start] for start in sorted(parts))
    if len(record) < length:
        raise ValueError("a piece of a record is missing or damaged")
    return record[:length]


def _scrambled(body: bytes, nonce: bytes) -> bytes:
    return (int.from_bytes(body) ^ int.from_bytes(shake_256(nonce).digest(len(body)))).to_bytes(len(body))
