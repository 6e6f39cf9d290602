"""Simulated time, in integer nanoseconds, kept by a SimPy environment."""

from collections.abc import Callable
from typing import Any, Protocol

import simpy

NS_PER_MS = 1_000_000


def to_ns(time_ms: float) -> int:
    return round(time_ms * NS_PER_MS)


class Action(Protocol):
    def fire(self) -> None: ...


class Livelock(Exception):
    """Time cannot advance, because the actions of one instant keep adding more."""

    def __init__(self, actions: list[Action]) -> None:
        self.actions = actions


class _Instant(simpy.Event):
    """A SimPy event that has already succeeded, as a `Timeout` has, and can be scheduled again."""

    _ok = True
    _value = None


class Clock:
    """Runs actions at their times, and those of one instant in the order that they were set.

    An instant is one SimPy event however many actions share it, and spent events are used again.
    """

    def __init__(self, most_added_actions: int) -> None:
        self.now = 0
        self.agenda: dict[int, list[Action]] = {}
        self.stopped = False
        self._environment = simpy.Environment()
        self._most_added_actions = most_added_actions
        self._spent: list[_Instant] = []
        self._callbacks: list[Callable[[Any], None]] = [self._begin]

    def at(self, when_ns: int, action: Action) -> None:
        if (actions := self.agenda.get(when_ns)) is not None:
            actions.append(action)
            return
        self.agenda[when_ns] = [action]
        event = self._spent.pop() if self._spent else _Instant(self._environment)
        event.callbacks = self._callbacks
        self._environment.schedule(event, delay=when_ns - self.now)

    def run(self) -> None:
        """Go on until stopped, or until nothing is left to do."""
        step, agenda = self._environment.step, self.agenda
        while agenda and not self.stopped:
            step()

    def _begin(self, event: Any) -> None:
        self._spent.append(event)
        self.now = int(self._environment.now)
        self.finish_instant(self.now)

    def finish_instant(self, now: int) -> None:
        """Run what is due, and whatever that makes due at once."""
        agenda, allowance = self.agenda, self._most_added_actions
        actions = agenda[now]
        while True:
            added = agenda[now] = []
            for action in actions:
                action.fire()
            if not added:
                break
            if (allowance := allowance - len(added)) < 0:
                raise Livelock(added)
            actions = added
        del agenda[now]
