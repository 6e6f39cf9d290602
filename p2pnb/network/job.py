"""What every peer is told before a run."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from p2pnb.data.codebook import Codebook
from p2pnb.data.dataset import Partition
from p2pnb.privacy.policy import Policy

LONGEST_MS = 1e12
Milliseconds = Annotated[float, Meta(ge=0, le=LONGEST_MS)]
Duration = Annotated[float, Meta(gt=0, le=LONGEST_MS)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[learn]` table of an experiment."""

    protocol: str = "batched"
    learner: str | int | None = None
    alpha: Annotated[float, Meta(ge=0, le=1e100)] = 1.0
    parallel: bool = True
    patience_ms: Duration = 30_000.0
    max_time_ms: Duration | None = None
    policy: Literal["open", "default"] | Policy = "open"
    rules: Literal["c5.0", "c4.5"] = "c5.0"
    trials: Annotated[int, Meta(ge=1, le=100)] = 1
    combine: Literal["product", "vote"] = "product"
    cipher: Literal["ed25519", "modular"] = "ed25519"


class Job(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Who learns what from whom. It says nothing of the sites' own columns or values."""

    settings: Settings
    learner: str
    sites: list[str]
    partition: Partition = "horizontal"
    target: str = "class"
    keys: list[str] = []
    shared: list[str] = []
    codebook: Codebook | None = None
    """Given to the protocols that set `needs_codebook`."""
