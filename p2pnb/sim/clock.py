"""Simulated time, in integer nanoseconds, kept by a SimPy environment."""

from collections.abc import Callable
from typing import Any, Protocol

import simpy
from simpy.events import NORMAL

NS_PER_MS = 1_000_000


def to_ns(time_ms: float) -> int:
    return round(time_ms * NS_PER_MS)


class Action(Protocol):
    def fire(self) -> None: ...


class _Instant(simpy.Event):
    """A SimPy event that has already succeeded, as a `Timeout` has, and can be scheduled again."""

    _ok = True
    _value = None
    when_ns: int


class Clock:
    """Runs actions at their times, and those of one instant in the order that they were set.

    An instant is one SimPy event however many actions share it, and spent events are used again.
    """

    def __init__(self) -> None:
        self.now = 0
        self.agenda: dict[int, list[Action]] = {}
        self.stopped = False
        self._environment = simpy.Environment()
        self._spent: list[_Instant] = []
        self._callbacks: list[Callable[[Any], None]] = [self._begin]

    def at(self, when_ns: int, action: Action) -> None:
        if (actions := self.agenda.get(when_ns)) is not None:
            actions.append(action)
            return
        self.agenda[when_ns] = [action]
        instant = self._spent.pop() if self._spent else _Instant(self._environment)
        instant.callbacks, instant.when_ns = self._callbacks, when_ns
        self._environment.schedule(instant, NORMAL, when_ns - self.now)

    def run(self) -> None:
        """Go on until stopped, or until nothing is left to do."""
        step, agenda = self._environment.step, self.agenda
        while agenda and not self.stopped:
            step()

    def _begin(self, instant: Any) -> None:
        self.now = now = instant.when_ns
        self._spent.append(instant)
        for action in self.agenda[now]:  # The list grows by whatever its actions make due at once.
            action.fire()
        del self.agenda[now]
