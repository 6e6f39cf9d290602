"""Opening a source, whatever its format. A file is parsed once a process."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from p2pnb.data.config import Source, as_source
from p2pnb.data.reading import Reading
from p2pnb.data.table import MemoryTable, Table
from p2pnb.errors import InputError, require_extra

if TYPE_CHECKING:
    from p2pnb.data.sql import SqlTable

MAX_FILE_BYTES = 32 * 2**30

_CACHED_FILES = 16
_CLOCK_TICK_NS = 50_000_000
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_DATABASES = (".db", ".sqlite", ".sqlite3")


class Opened(NamedTuple):
    """A table whose undeclared columns have no settled type yet."""

    table: Table
    origin: str
    """What messages call it."""
    ignored: list[str]


class Stamp(NamedTuple):
    """A file as it is now."""

    path: Path
    size_bytes: int
    changed_ns: int


def in_database(table: Table) -> "SqlTable":
    """A table that is known not to be in memory, without importing SQLAlchemy to say so."""
    return cast("SqlTable", table)


def expand(text: str) -> str:
    """Fill in each `${NAME}` from the environment."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"the environment variable {match[1]} is not set, but {match[0]} needs it")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def locate(file: str, base: Path) -> Path:
    if "://" in (path := expand(file)):
        raise InputError(
            f'{file} is a URL, not a path: for a database write {{ url = "...", table = "..." }}'
        )
    return (base / os.path.expanduser(path)).absolute()


def sqlite_file(source: Source, base: Path) -> Path | None:
    """The file of a SQLite source. A relative path starts at `base`, as any other does."""
    match = re.match(r"sqlite(?:\+\w+)?:///(?:file:)?([^?]+)", expand(source.url or ""))
    return locate(match[1], base) if match else None


def stamp(path: Path) -> Stamp:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}: correct the path (in an experiment it is relative to that file)")
    status, now_ns = path.stat(), time.time_ns()
    # A file saved this instant could be saved again under the same time, so its stamp matches no other.
    recent = abs(now_ns - status.st_mtime_ns) < _CLOCK_TICK_NS
    return Stamp(path, status.st_size, now_ns if recent else max(status.st_mtime_ns, status.st_ctime_ns))


def open_source(source: Source, reading: Reading, base: Path, label: str) -> Opened:
    """`label` stands in messages for a table that has no path."""
    if source.url is not None:
        require_extra("sqlalchemy", "sql", "A database site")
        from p2pnb.data.sql import open_sql

        return open_sql(source, reading, base)
    if isinstance(source.file, str):
        return _open_file(stamp(locate(source.file, base)), reading)
    from p2pnb.data.frames import read_frame

    table, ignored = read_frame(source.file, reading, label)
    return Opened(table, label, ignored)


@lru_cache(maxsize=_CACHED_FILES)
def _open_file(file: Stamp, reading: Reading) -> Opened:
    from p2pnb.data.arrow import read_parquet
    from p2pnb.data.delimited import read_delimited

    suffix = file.path.suffix.lower()
    if suffix in _WORKBOOKS:
        raise InputError(f'{file.path} is a workbook: save the sheet as "CSV UTF-8"')
    if suffix in _DATABASES:
        raise InputError(
            f'{file.path} is a database: write {{ url = "sqlite:///{file.path.name}", table = "..." }}'
        )
    if file.size_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"{file.path} is over the limit of {MAX_FILE_BYTES >> 30} GiB for a table in memory: "
            "put it in a database, and give its `url`"
        )
    read = read_parquet if suffix in (".parquet", ".pq") else read_delimited
    try:
        table, ignored = read(file.path, reading)
    except OSError as error:
        raise InputError(f"{file.path} cannot be read: {error}") from None
    return Opened(table, str(file.path), ignored)


def read_rows(
    source: Any,
    inputs: Mapping[str, bool],
    bins: Mapping[str, Sequence[float]],
    missing: Sequence[str],
    base: Path = Path(),
) -> MemoryTable:
    """Rows to classify, from a path, a DataFrame or a `Source`, read as the training rows were.

    `inputs` says which columns to read and whether each is numeric. Absent ones are left out.
    """
    source = as_source(source, "rows")
    reading = Reading.to_classify(source, inputs, bins, missing)
    return open_source(source, reading, base, "the DataFrame").table.load()
