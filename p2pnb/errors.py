"""The errors that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message names the file, the key or cell, and the fix; commands exit 2."""


class Failed(Exception):
    """A run that ends without a model. That is a finding, and its message is the run's `detail`."""


@contextmanager
def naming(where: object) -> Iterator[None]:
    """Start the message of any `InputError` with the file or key that it concerns, if there is one."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from None


@contextmanager
def writing(path: object, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be written: {error.strerror}; {remedy}") from None


def require_extra(module: str, extra: str, feature: str) -> None:
    """Name the extra to install if `feature` needs a module that is absent."""
    if find_spec(module) is None:
        raise InputError(
            f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" in the p2pnb checkout'
        )


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likely one, or else the choices."""
    known = list(known)
    by_fold = {other.casefold(): other for other in known[:10_000]}
    close = get_close_matches(name.casefold(), by_fold, n=1, cutoff=0.75)
    return f"did you mean {by_fold[close[0]]!r}?" if close else f"choose from {listed(known, 12)}"
