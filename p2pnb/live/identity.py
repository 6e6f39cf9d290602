"""Who a peer is: its key, its self-signed certificate, and the card that it hands to others."""

import os
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
import tomli_w
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from p2pnb.errors import InputError

VALID_FOR = timedelta(days=5 * 365)
MAX_CARD_BYTES = 16 * 2**10
MAX_NAME_BYTES = 64

_CLOCK_SKEW = timedelta(days=1)
_PEM = serialization.Encoding.PEM


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, where: str) -> "Address":
        match = re.fullmatch(r"(?:\[([\w:.%]+)\]|((?:[\w-]{1,63}\.?)++)):([0-9]{1,5})", text.strip())
        if not match or not 0 < int(match[3]) < 2**16:
            raise InputError(f"{where}: {text!r} is not HOST:PORT; write it like clinic.example.org:7400")
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class _CardFile(msgspec.Struct, forbid_unknown_fields=True):
    address: str
    certificate: str


@dataclass(frozen=True)
class Card:
    """What a peer makes public. Its name is the one in its certificate."""

    address: Address
    certificate: x509.Certificate

    @property
    def name(self) -> str:
        return str(self.certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value)

    @property
    def pin(self) -> bytes:
        """The bytes that the peer must present."""
        return self.certificate.public_bytes(serialization.Encoding.DER)

    @property
    def fingerprint(self) -> str:
        return self.certificate.fingerprint(hashes.SHA256()).hex(" ", 4)

    def to_text(self) -> str:
        fields = {"address": str(self.address), "certificate": self.certificate.public_bytes(_PEM).decode()}
        return f"# The public card of {self.name}.\n" + tomli_w.dumps(fields, multiline_strings=True)

    @classmethod
    def read(cls, path: Path) -> "Card":
        try:
            if path.stat().st_size > MAX_CARD_BYTES:
                raise ValueError(f"it is over {MAX_CARD_BYTES:,} bytes")
            fields = msgspec.toml.decode(path.read_text("utf-8-sig"), type=_CardFile)
            certificate = x509.load_pem_x509_certificate(fields.certificate.encode())
            _check(certificate)
        except (OSError, ValueError, RecursionError, msgspec.DecodeError, x509.ExtensionNotFound) as error:
            raise InputError(
                f"{path} is not a peer's card ({error}): use the NAME.peer that `p2pnb init` wrote"
            ) from None
        return cls(Address.parse(fields.address, f"{path}: address"), certificate)


def _check(certificate: x509.Certificate) -> None:
    if certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca:
        raise ValueError("its certificate is an authority's, which could vouch for others")
    if len(certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)) != 1:
        raise ValueError("its certificate does not name one peer")


@dataclass(frozen=True)
class Identity:
    """A card, and the file of the key that proves it."""

    card: Card
    key_file: Path

    @classmethod
    def create(cls, name: str, address: Address, key_file: Path) -> "Identity":
        """Write a new key, with its certificate, to a file that must not exist and only its owner reads."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = _certify(name, key)
        private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        with open(key_file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(private + certificate.public_bytes(_PEM))
        return cls(Card(address, certificate), key_file)

    @classmethod
    def read(cls, address: Address, key_file: Path) -> "Identity":
        try:
            certificate = x509.load_pem_x509_certificate(key_file.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{key_file} cannot be read ({error}): restore it, or make a new site") from None
        if os.name == "posix" and key_file.stat().st_mode & 0o077:
            raise InputError(f"{key_file} is open to other users of this machine: run chmod 600 on it")
        if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
            raise InputError(f"{key_file} expired on {end:%Y-%m-%d}: make a new site, and hand out its card")
        return cls(Card(address, certificate), key_file)


def _certify(name: str, key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    if len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(f"{name!r} is too long for a live peer: use a name of up to {MAX_NAME_BYTES} bytes")
    # OpenSSL finds a trusted certificate by its subject, whatever the case, so no two may share one.
    unique = x509.NameAttribute(NameOID.SERIAL_NUMBER, secrets.token_hex(8))
    subject, now = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name), unique]), datetime.now(UTC)
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + VALID_FOR)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(uses, critical=False)
        .sign(key, hashes.SHA256())
    )
