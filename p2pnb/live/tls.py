"""Mutual TLS 1.3 between pinned certificates.

asyncio's own TLS closes a failed handshake without sending the alert, and the alert is the only
way to tell a refused peer why. So the standard library's TLS runs over a plain stream here.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from p2pnb.errors import InputError
from p2pnb.live.identity import Card, Identity
from p2pnb.network.wire import PIECE_BYTES

T = TypeVar("T")


class Contacts:
    """A peer's own identity and the cards that it trusts."""

    def __init__(self, identity: Identity, cards: Iterable[Card]) -> None:
        self.own = identity.card
        self.cards = {card.name: card for card in cards} | {self.own.name: self.own}
        self._names = {card.pin: name for name, card in self.cards.items()}
        self.as_server = self._context(ssl.PROTOCOL_TLS_SERVER, identity)
        self.as_server.num_tickets = 0  # A resumed session would skip the certificates.
        self.as_client = self._context(ssl.PROTOCOL_TLS_CLIENT, identity)

    def _context(self, side: int, identity: Identity) -> ssl.SSLContext:
        context = ssl.SSLContext(side)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=b"".join(self._names))
        try:
            context.load_cert_chain(identity.key_file)
        except OSError as error:
            raise InputError(f"{identity.key_file} holds no usable key ({error}): restore it") from None
        return context

    def name_of(self, pin: bytes) -> str:
        """Whose certificate this is, byte for byte."""
        if pin not in self._names:
            raise ssl.SSLCertVerificationError("the certificate is on no card")
        return self._names[pin]


class SecureStream:
    """An encrypted stream. Every failure is an `OSError`."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, context: ssl.SSLContext
    ) -> None:
        self._reader, self._writer = reader, writer
        # Or a letter that follows an acknowledgement waits some 40 ms for TCP's own.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        is_server = context.protocol == ssl.PROTOCOL_TLS_SERVER
        self._tls = context.wrap_bio(self._incoming, self._outgoing, is_server)

    async def shake_hands(self) -> bytes:
        """The certificate whose key the other end has proved to hold."""
        await self._drive(self._tls.do_handshake)
        return self._tls.getpeercert(binary_form=True) or b""

    async def read(self, size_bytes: int) -> bytes:
        data = b""
        while len(data) < size_bytes:
            if not (more := await self._drive(self._tls.read, size_bytes - len(data))):
                raise ConnectionResetError("the connection was closed")
            data += more
        return data

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data), PIECE_BYTES):
            self._tls.write(data[start : start + PIECE_BYTES])
            self._flush()
            await self._writer.drain()

    def close(self) -> None:
        """What the system has taken is still delivered. The rest would wait for a peer that never reads."""
        self._writer.transport.abort()

    async def _drive(self, step: Callable[..., T], *args: Any) -> T:
        while True:
            try:
                return step(*args)
            except ssl.SSLWantReadError:
                pass
            finally:
                self._flush()
            if not (data := await self._reader.read(PIECE_BYTES)):
                raise ConnectionResetError("the connection was closed")
            self._incoming.write(data)

    def _flush(self) -> None:
        if (data := self._outgoing.read()) and not self._writer.is_closing():
            self._writer.write(data)
