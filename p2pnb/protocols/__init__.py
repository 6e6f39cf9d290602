"""The protocols, a module each, and the registry that finds one by name."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TypeVar

from p2pnb.errors import InputError, suggestion
from p2pnb.network.agent import Agent

ENTRY_POINT_GROUP = "p2pnb.protocols"

# By name, so that a run imports only the libraries that its own protocol needs.
_BUILT_IN = {
    "central": "central:Central",
    "per-summary": "per_summary:PerSummary",
    "batched": "batched:Batched",
    "mobile": "mobile:Mobile",
    "weighted": "weighted:Weighted",
    "tree": "tree:Tree",
    "gossip": "gossip:Gossip",
    "secure-sum": "secure_sum:SecureSum",
    "secure-product": "secure_product:SecureProduct",
    "rule-pool": "rule_pool:RulePool",
}
_registered: dict[str, type[Agent]] = {}

Protocol = TypeVar("Protocol", bound=type[Agent])


def register(protocol: Protocol) -> Protocol:
    """A class decorator that lets experiments name a protocol of your own."""
    if protocol.name in _BUILT_IN:
        raise InputError(
            f"{protocol.name!r} is a built-in protocol; give {protocol.__name__} a name of its own"
        )
    _registered[protocol.name] = protocol
    return protocol


def find_protocol(name: str) -> type[Agent]:
    """A protocol that is built in, registered, or installed through an entry point."""
    if name in _BUILT_IN:
        return resolve_name(f"{__name__}.{_BUILT_IN[name]}")
    if name in _registered:
        return _registered[name]
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name in installed.names:
        return installed[name].load()
    known = [*_BUILT_IN, *_registered, *sorted(installed.names)]
    raise InputError(f"there is no protocol {name!r}; {suggestion(name, known)}")
