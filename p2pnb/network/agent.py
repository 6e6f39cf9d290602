"""The protocol type. A protocol is a subclass of `Agent`; an instance is one peer's memory."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar, get_type_hints

import numpy as np

from p2pnb.data.config import Partition
from p2pnb.errors import Failed
from p2pnb.models.classifier import Classifier
from p2pnb.network.job import Job
from p2pnb.network.peer import Peer
from p2pnb.network.wire import Message, decoder
from p2pnb.privacy.disclosure import Disclosure

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Learnt:
    """What the Learner has at the end of a run."""

    model: Classifier | None
    contributors: list[str]
    rows_joined: dict[str, int] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    """The protocol's own columns in `runs.csv`."""
    classified: tuple[list[str], np.ndarray] | None = None
    """From a protocol that pools no model: the classes, and each test row's probabilities."""
    opened: list[Disclosure] = field(default_factory=list)
    """For the audit: what the Learner read only after it took off masks or a cipher."""
    key_values: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """Of a join: what each site holds in each column that it is joined on, if the Learner was told."""
    alone: Classifier | None = None
    """What the Learner would have from its own table, if that is not Naive Bayes."""


class Agent:
    """One peer's part in a protocol. It is made when first needed, and anew after a restart."""

    name: ClassVar[str]
    partitions: ClassVar[tuple[Partition, ...]] = ("horizontal", "vertical", "mixed")
    lingers: ClassVar[bool] = False
    """Whether the other peers go on after `learn` returns, until the network is quiet."""
    needs_codebook: ClassVar[bool] = False
    """Whether it counts against `job.codebook`."""

    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.job = peer.job

    @classmethod
    def warm_up(cls, job: Job) -> None:
        """Load whatever is slow to load. A live site with a table does this before the clock starts."""

    async def learn(self) -> Learnt:
        """The Learner's side. Raise `Failed`, or let `Unreachable` pass, to end without a model."""
        raise NotImplementedError(f"{type(self).__name__} must define learn()")

    async def ask_every(self, peers: Collection[str], request: Message) -> dict[str, Any]:
        """Each peer's reply, where the protocol can do without none."""
        replies = await self.peer.ask_all(peers, request)
        if len(replies) < len(peers):
            raise Failed(f"{self.name} needs every party")
        return replies

    async def start(self) -> None:
        """If overridden, runs at every peer when the run begins and when the peer restarts."""

    def neighbour_returned(self, name: str) -> None:
        """A link came up. The peer at its other end may have lost its memory."""


def handles(method: Method) -> Method:
    """Mark `method(self, sender: str, message: SomeMessage) -> Reply` as that message's handler.

    The annotations are the wire format. A plain function is the quickest handler; one that
    counts, asks or forwards is a coroutine. A handler may see a request more than once.
    """
    method.is_handler = True  # type: ignore[attr-defined]
    return method


class Handler(NamedTuple):
    number: int
    call: Callable[[Agent, str, Any], Any]
    awaits: bool
    decode: Callable[[bytes], Any]
    decode_reply: Callable[[bytes], Any]
    name: str
    """The name of the message's type."""


class Handlers(dict[type[Message], Handler]):
    """A protocol's handlers by the type of message, in the order of their numbers."""

    def __missing__(self, kind: type) -> Handler:
        raise TypeError(f"no method marked @handles takes a {kind.__name__}")


@cache
def handlers_of(protocol: type) -> Handlers:
    handlers = Handlers()
    for name, method in inspect.getmembers(protocol, lambda member: hasattr(member, "is_handler")):
        hints = get_type_hints(method, include_extras=True)
        kind = hints.get(list(inspect.signature(method).parameters)[-1])
        if not (isinstance(kind, type) and issubclass(kind, Message)) or kind in handlers:
            raise TypeError(f"annotate the last parameter of {name}() with a Message type of its own")
        handlers[kind] = Handler(
            len(handlers),
            method,
            inspect.iscoroutinefunction(method),
            decoder(kind).decode,
            decoder(hints.get("return", Any)).decode,
            kind.__name__,
        )
    return handlers


def has_start(protocol: type[Agent]) -> bool:
    """Whether idle peers need waking."""
    return protocol.start is not Agent.start
