"""Peer-to-peer learning over data that cannot leave its sites.

Public names load on first use, so that a command pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from p2pnb.data.summary import Summary as Summary
    from p2pnb.data.summary import merge as merge
    from p2pnb.errors import Failed as Failed
    from p2pnb.errors import InputError as InputError
    from p2pnb.lab.estimator import PeerClassifier as PeerClassifier
    from p2pnb.lab.estimator import load_model as load_model
    from p2pnb.lab.results import Results as Results
    from p2pnb.lab.rule_estimators import RuleClassifier as RuleClassifier
    from p2pnb.lab.rule_estimators import TreeClassifier as TreeClassifier
    from p2pnb.lab.runner import run as run
    from p2pnb.network.agent import Agent as Agent
    from p2pnb.network.agent import Learnt as Learnt
    from p2pnb.network.agent import handles as handles
    from p2pnb.network.peer import Peer as Peer
    from p2pnb.network.peer import Refusal as Refusal
    from p2pnb.network.peer import Unreachable as Unreachable
    from p2pnb.network.wire import Discreet as Discreet
    from p2pnb.network.wire import Message as Message
    from p2pnb.privacy.disclosure import Disclosure as Disclosure
    from p2pnb.protocols import register as register
    from p2pnb.protocols.counting import Counting as Counting
    from p2pnb.protocols.counting import Counts as Counts
    from p2pnb.protocols.counting import learn_from_total as learn_from_total

_HOMES = {
    "Agent": "network.agent",
    "Counting": "protocols.counting",
    "Counts": "protocols.counting",
    "Disclosure": "privacy.disclosure",
    "Discreet": "network.wire",
    "Failed": "errors",
    "InputError": "errors",
    "Learnt": "network.agent",
    "Message": "network.wire",
    "Peer": "network.peer",
    "PeerClassifier": "lab.estimator",
    "Refusal": "network.peer",
    "Results": "lab.results",
    "RuleClassifier": "lab.rule_estimators",
    "Summary": "data.summary",
    "TreeClassifier": "lab.rule_estimators",
    "Unreachable": "network.peer",
    "handles": "network.agent",
    "learn_from_total": "protocols.counting",
    "load_model": "lab.estimator",
    "merge": "data.summary",
    "register": "protocols",
    "run": "lab.runner",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
