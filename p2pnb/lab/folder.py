"""The results folder: what in it is ours, and how it changes so that a kill loses nothing."""

import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from p2pnb.errors import InputError, listed
from p2pnb.lab.workers import Played

FORMAT = 1
MANIFEST, RUNS_CSV, RECEIPT = "manifest.json", "runs.csv", "run.json"

_LOCK, _SCRATCH = ".p2pnb-lock", ".p2pnb-saving"
_LOCK_WAIT_S = 2  # the workers of a killed command take a moment to let go


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    name: str
    experiment: str | None = None
    """Its file, from the folder."""
    config: dict[str, Any]
    swept_keys: list[str]
    text_columns: list[str] = []
    inputs: list[dict[str, str]] = []
    versions: dict[str, str]
    started: str = ""
    wall_s: float | None = None
    """None until the last run is in."""
    run_wall_s: list[float] = []
    drawn: list[str] = []
    """The plots and the report, which go when the runs change."""


class Receipt(msgspec.Struct):
    """`run.json`, which makes a run's files count as saved."""

    identity: str
    """Empty if an error stopped the run, so that it is tried again."""
    row: dict[str, Any]
    wall_s: float
    crc32: dict[str, int]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a folder that `p2pnb run` wrote") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a manifest of p2pnb's: {error}") from None
    if manifest.format != FORMAT:
        raise InputError(f"{path} has format {manifest.format}, and this p2pnb reads {FORMAT}; upgrade p2pnb")
    return manifest


@contextmanager
def claim(path: Path, manifest: Manifest, identities: Sequence[str], overwrite: bool) -> Iterator["Folder"]:
    """The folder, locked, and cleared of all our files but the runs that are still good."""
    folder = Folder(path, manifest, identities)
    with _writing(path):
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / _LOCK)
        if not overwrite and not (path / MANIFEST).exists():
            folder.check_unused()
        try:
            lock.acquire(_LOCK_WAIT_S)
        except Timeout:
            raise InputError(
                f"another p2pnb is writing to {path}; wait for it, or choose another --out"
            ) from None
    try:
        with _writing(path):
            folder.take_over(overwrite)
        yield folder
    finally:
        shutil.rmtree(path / _SCRATCH, ignore_errors=True)
        lock.release()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or path} cannot be written: {error.strerror}; choose another --out"
        ) from None


class Folder:
    def __init__(self, path: Path, manifest: Manifest, identities: Sequence[str]) -> None:
        self.path, self.manifest, self._identities = path, manifest, identities
        self._runs, self._scratch = path / "runs", path / _SCRATCH
        self.reused: dict[int, Receipt] = {}

    def check_unused(self) -> None:
        if names := sorted(entry.name for entry in self.path.iterdir() if not entry.name.startswith(".")):
            raise self._refusal(f"files that p2pnb did not write ({listed(names, 4)})")

    def take_over(self, overwrite: bool) -> None:
        saved = dict(self._saved())
        earlier = self._earlier_manifest(overwrite)
        if earlier and not overwrite:
            self._check_same_experiment(earlier, saved.values())
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        for name in [RUNS_CSV, *(earlier.drawn if earlier else ())]:
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)
        self.save_manifest()
        self._runs.mkdir(exist_ok=True)
        self._sort_out(saved, reuse=not overwrite)

    def _earlier_manifest(self, overwrite: bool) -> Manifest | None:
        try:
            return read_manifest(self.path) if (self.path / MANIFEST).exists() else None
        except InputError:
            if overwrite:
                return None
            raise self._refusal(f"a {MANIFEST} that this p2pnb did not write") from None

    def _check_same_experiment(self, earlier: Manifest, saved: Iterable[Receipt]) -> None:
        """An experiment is known by its file. One without a file is known only by its config."""
        now = self.manifest
        is_same = earlier.experiment == now.experiment and (now.experiment or earlier.config == now.config)
        lost = {receipt.identity for receipt in saved} - {"", *self._identities}
        if not is_same and (lost or (earlier.wall_s is not None and not self._runs.is_dir())):
            file = earlier.experiment and f" ({os.path.normpath(self.path / earlier.experiment)})"
            raise self._refusal(f"the results of another experiment{file or ''}")

    def _refusal(self, content: str) -> InputError:
        return InputError(
            f"{self.path} holds {content}; choose another --out, "
            "or add --overwrite (in Python, overwrite=True) to write there all the same"
        )

    def _saved(self) -> Iterator[tuple[Path, Receipt]]:
        for path in sorted(self._runs.glob(f"*/{RECEIPT}")):
            with suppress(msgspec.DecodeError):
                yield path.parent, msgspec.json.decode(path.read_bytes(), type=Receipt)

    def _sort_out(self, saved: dict[Path, Receipt], reuse: bool) -> None:
        """Remove stale runs, and give good ones the numbers that they have in this sweep."""
        wanted: dict[str, list[int]] = {}
        for number, identity in enumerate(self._identities if reuse else ()):
            wanted.setdefault(identity, []).append(number)
        moves = {}
        for place, receipt in saved.items():
            numbers = wanted.get(receipt.identity)
            if not numbers or not _is_intact(place, receipt):
                _remove(place, receipt)
                continue
            number = next((number for number in numbers if str(number) == place.name), numbers[0])
            numbers.remove(number)
            self.reused[number] = receipt
            if place.name != str(number):
                # By way of a spare name, as another run may still be in its place.
                moves[number] = place.rename(self._runs / f"moving-{number}-{os.getpid()}")
        for number, place in moves.items():
            self._move_in(place, number)

    def save(self, played: Played) -> None:
        identity = "" if played.error else self._identities[played.number]
        crc32 = {name: zlib.crc32(content) for name, content in played.files.items()}
        receipt = msgspec.json.encode(Receipt(identity, played.row, played.wall_s, crc32))
        with _writing(self.path):
            (draft := self._scratch / "run").mkdir()
            for name, content in (played.files | {RECEIPT: receipt}).items():
                (draft / name).write_bytes(content)
            self._move_in(draft, played.number)

    def _move_in(self, draft: Path, number: int) -> None:
        place = self._runs / str(number)
        if not place.exists():
            draft.rename(place)
            return
        # The user keeps files of their own there.
        for file in sorted(draft.iterdir(), key=lambda file: file.name == RECEIPT):
            file.replace(place / file.name)
        draft.rmdir()

    def write(self, name: str, content: bytes) -> None:
        with _writing(self.path):
            (self._scratch / name).write_bytes(content)
            (self._scratch / name).replace(self.path / name)

    def save_manifest(self) -> None:
        self.write(MANIFEST, msgspec.json.format(msgspec.json.encode(self.manifest), indent=1) + b"\n")


def _is_intact(place: Path, receipt: Receipt) -> bool:
    files = {place / name: crc32 for name, crc32 in receipt.crc32.items()}
    return all(file.is_file() and zlib.crc32(file.read_bytes()) == crc32 for file, crc32 in files.items())


def _remove(place: Path, receipt: Receipt) -> None:
    for name in [*receipt.crc32, RECEIPT]:
        (place / Path(name).name).unlink(missing_ok=True)
    if not any(place.iterdir()):
        place.rmdir()
