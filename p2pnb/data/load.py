"""From a `[data]` table to the sites' tables."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from p2pnb.data import layout, split, synthetic
from p2pnb.data.config import DataConfig, Source, Synthetic, as_source
from p2pnb.data.dataset import Dataset
from p2pnb.data.holdout import held_counts, hold_out
from p2pnb.data.kinds import check_spelling, settle
from p2pnb.data.reading import Reading
from p2pnb.data.sources import Opened, Stamp, locate, open_source, read_rows, stamp
from p2pnb.data.table import MemoryTable, Table, column_types
from p2pnb.errors import InputError
from p2pnb.seeds import stream_seed


def load_dataset(config: DataConfig, base: Path, sites: Sequence[str], seed: int) -> Dataset:
    """Read, check and divide the data. `sites` are the final names, in order; paths start at `base`."""
    random = np.random.default_rng(stream_seed(seed, "data"))
    horizontal = config.partition == "horizontal"
    keys, shared = (config.keys, config.shared) if config.sites and not horizontal else ([], [])
    tables: Sequence[Table]
    if config.synthetic and horizontal:
        tables, test = _synthetic_rows(config, config.synthetic, len(sites), random)
    elif config.synthetic:
        shared = [synthetic.SHARED]
        rows = synthetic.site_rows(config.synthetic, len(sites))
        tables = synthetic.linked(config.synthetic, rows, config.target, random)
        tables, test = _held_out(config, tables, shared, random)
    elif config.sites:
        tables, test = _held_out(config, _read(config, base), [*keys, *shared], random)
    else:
        (whole,), test = _held_out(config, [_read(config, base)[0].load()], [], random)
        tables, keys = _divided(config, whole.load(), len(sites), random)
    if config.test:
        inputs = column_types(*(tables[:1] if horizontal else tables))
        if not config.sites:
            inputs = {name: numeric for name, numeric in inputs.items() if name not in keys}
        test = _test_rows(config, inputs, tables if config.sites else tables[:1], base)
    named = dict(zip(sites, tables, strict=True))
    return Dataset(config.partition, config.target, keys, shared, named, test, config.bins, config.missing)


def load_site(config: DataConfig, source: Any, base: Path) -> Table:
    """One site's table (a path, a DataFrame or a `Source`), typed and checked by the codebook `config`."""
    config = msgspec.structs.replace(config, file=None, dataset=None)
    site = _open(config, as_source(source, "table"), base, "the site's DataFrame")
    layout.check_letter_case(config, [site])
    if config.partition == "horizontal":
        layout.check_names(msgspec.structs.replace(config, keys=[], ignore=[]), [site])
    return settle(config, [site])[0]


def _open(config: DataConfig, source: Source, base: Path, label: str) -> Opened:
    reading = Reading.to_learn(config, source)
    if config.partition == "horizontal" or config.file or config.dataset:
        # Nothing is joined on the keys here, and they are never learnt from.
        reading = msgspec.structs.replace(reading, ignore=reading.ignore | set(config.keys))
    site = open_source(source, reading, base, label)
    if not len(site.table):
        raise InputError(f"{site.origin} is empty: a site needs at least one row and one column")
    return site


def _read(config: DataConfig, base: Path) -> Sequence[Table]:
    """The checked and typed tables. Those from files are kept for the next run of a sweep."""
    sources = list(config.sites.values()) or ([config.file] if config.file else [])
    if not sources and not config.dataset:
        raise InputError("[data] has no tables: give `sites`, `file`, `dataset` or `synthetic`")
    if not all(isinstance(source.file, str) for source in sources):
        return _read_afresh(config, base)
    undivided = msgspec.structs.replace(config, split=None, skew=0.0, holdout=0.0, test=None)
    files = tuple(stamp(locate(source.file, base)) for source in sources)
    return _read_once(msgspec.json.encode(undivided), base, files)


@lru_cache(maxsize=4)
def _read_once(config: bytes, base: Path, files: tuple[Stamp, ...]) -> Sequence[Table]:
    return _read_afresh(msgspec.json.decode(config, type=DataConfig), base)


def _read_afresh(config: DataConfig, base: Path) -> Sequence[Table]:
    sites: Mapping[str, Opened]
    if config.dataset:
        from p2pnb.data.frames import named_dataset

        source = Source(named_dataset(config.dataset, config.target))
        sites = {"": _open(config, source, base, f"the data set {config.dataset}")}
    elif config.file:
        sites = {"": _open(config, config.file, base, "the DataFrame")}
    else:
        sites = {
            name: _open(config, source, base, f"the DataFrame of {name}")
            for name, source in config.sites.items()
        }
    opened = list(sites.values())
    layout.check_letter_case(config, opened)
    layout.check_names(config, opened)
    layout.check_partition(config, sites)
    return settle(config, opened)


def _held_out(
    config: DataConfig, tables: Sequence[Table], links: list[str], random: np.random.Generator
) -> tuple[Sequence[Table], MemoryTable | None]:
    if not config.holdout:
        return tables, None
    kept, test = hold_out(config, {str(place): table for place, table in enumerate(tables)}, links, random)
    return list(kept.values()), test


def _divided(
    config: DataConfig, whole: MemoryTable, sites: int, random: np.random.Generator
) -> tuple[Sequence[Table], list[str]]:
    """One table as the sites' tables, and the keys that join those."""
    if config.partition == "vertical":
        key = split.unused_name("row", whole.names)
        return split.blocks(whole, config.target, key, sites, config.split), [key]
    sizes = split.portions(len(whole), sites, config.split, "rows")
    return split.shards(split.shuffled(whole, config.target, config.skew, random), sizes), []


def _synthetic_rows(
    config: DataConfig, shape: Synthetic, sites: int, random: np.random.Generator
) -> tuple[Sequence[Table], MemoryTable | None]:
    sizes = synthetic.site_rows(shape, sites)
    whole = synthetic.stacked(shape, int(sizes.sum()), config.target, random)
    test = None
    if config.holdout:
        held = held_counts(sizes, config.holdout)
        sizes, test = sizes - held, whole.shard(len(whole) - int(held.sum()), len(whole))
        whole = whole.shard(0, len(whole) - len(test))
    if config.skew:
        whole = split.shuffled(whole, config.target, config.skew, random)
    return split.shards(whole, sizes), test


def _test_rows(
    config: DataConfig, inputs: dict[str, bool], tables: Sequence[Table], base: Path
) -> MemoryTable:
    test = read_rows(config.test, inputs, config.bins, config.missing, base)
    if not len(test):
        raise InputError("data.test has no rows: add some, or remove the key")
    if config.target in test and config.target not in config.categories:
        sites = [Opened(table, "the sites' tables", []) for table in tables if config.target in table.names]
        check_spelling(config.target, [*sites, Opened(test, "data.test", [])], strict=False)
    return test
