"""The contributors that a site has been summed with, kept on disk for each table that it has had."""

import hashlib
import os
from pathlib import Path

import msgspec

from p2pnb.data.table import Table


def _fingerprint(table: Table, target: str) -> str:
    """A digest of a table's counts, which no saving, sorting or move to a database changes."""
    by = [target] if target in table.names else []
    summary = table.summarise(by, sorted(set(table.names) - {target, *table.numeric}))
    groups = [summary.groups[name].text().tolist() for name in by]
    counts = [
        groups,
        summary.values,
        *(part.tolist() for part in (summary.rows, summary.cells, summary.counts)),
    ]
    return hashlib.sha256(msgspec.json.encode(counts)).hexdigest()


class DiskMemory:
    """A policy's `Memory` for one table. The first list written stands, whoever else is writing."""

    def __init__(self, folder: Path, table: Table, target: str) -> None:
        self._file = folder / f"{_fingerprint(table, target)}.json"

    def setdefault(self, site: str, contributors: list[str], /) -> list[str]:
        if not self._file.exists():
            self._file.parent.mkdir(exist_ok=True)
            draft = self._file.with_suffix(f".{os.getpid()}.draft")
            with draft.open("wb") as file:
                file.write(msgspec.json.encode(contributors))
                file.flush()
                os.fsync(file.fileno())
            try:
                os.link(draft, self._file)
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return msgspec.json.decode(self._file.read_bytes(), type=list[str])
