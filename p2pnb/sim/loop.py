"""An asyncio event loop whose time and timers are the simulated clock's."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from itertools import count
from typing import Any

from p2pnb.sim.clock import Clock

OWNER: ContextVar[str] = ContextVar("owner")
"""The name of the peer whose code is running. Tasks and timers inherit it."""


class Livelock(Exception):
    """Time cannot advance, because the actions of one instant keep adding more."""


def _stand_still() -> None:
    raise Livelock(f"time stands still: {OWNER.get('a peer')} keeps scheduling work with no delay")


class Timer:
    """A callback on the clock. It stands in for asyncio's handles."""

    __slots__ = ("_args", "_callback", "_cancelled", "_context", "_when_ns")

    def __init__(self, when_ns: int, callback: Callable[..., Any], args: tuple, context: Context) -> None:
        self._callback: Callable[..., Any] | None = callback
        self._when_ns, self._args, self._context = when_ns, args, context
        self._cancelled = False

    def fire(self) -> None:
        if (callback := self._callback) is not None:
            self._callback = None
            self._context.run(callback, *self._args)

    def cancel(self) -> None:
        self._callback, self._args, self._cancelled = None, (), True

    def cancelled(self) -> bool:
        return self._cancelled

    def when(self) -> float:
        return self._when_ns / 1e9


# `TaskGroup`, `wait` and `as_completed` walk sets. Hashing by age, not address, makes runs repeat.
class _Future(asyncio.Future):
    number: int

    def __hash__(self) -> int:
        return self.number


class _Task(asyncio.Task):
    def __init__(self, work: Coroutine, number: int, **options: Any) -> None:
        self.number = number
        super().__init__(work, **options)

    def __hash__(self) -> int:
        return self.number


# Only timing and tasks are implemented: a simulated peer has no sockets, threads or signals.
class SimulatedLoop(asyncio.AbstractEventLoop):
    def __init__(self, clock: Clock, most_at_once: int) -> None:
        self._clock = clock
        self._numbers = count()
        self._most_at_once = self._allowance = most_at_once
        self._instant_ns = 0
        self.tasks: dict[str, dict[asyncio.Task, None]] = {}
        """The unfinished tasks of each peer that has any."""

    def time(self) -> float:
        return self._clock.now / 1e9

    def call_at_ns(
        self, when_ns: int, callback: Callable[..., Any], *args: Any, context: Context | None = None
    ) -> Timer:
        if when_ns <= (now := self._clock.now):
            if self._instant_ns != now:
                self._instant_ns, self._allowance = now, self._most_at_once
            when_ns, self._allowance = now, self._allowance - 1
            if not self._allowance:
                self._clock.at(
                    now, Timer(now, _stand_still, (), copy_context() if context is None else context)
                )
        timer = Timer(when_ns, callback, args, copy_context() if context is None else context)
        self._clock.at(when_ns, timer)
        return timer

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        return self.call_at_ns(self._clock.now, callback, *args, context=context)

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        return self.call_at_ns(self._clock.now + _to_ns(delay), callback, *args, context=context)

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        return self.call_at_ns(_to_ns(when), callback, *args, context=context)

    def create_future(self) -> asyncio.Future:
        future = _Future(loop=self)
        future.number = next(self._numbers)
        return future

    def create_task(self, coro: Any, *, name: Any = None, context: Any = None, **_: Any) -> asyncio.Task:
        context = copy_context() if context is None else context
        task = _Task(coro, next(self._numbers), loop=self, name=name, context=context)
        self.tasks.setdefault(context.get(OWNER, ""), {})[task] = None
        task.add_done_callback(self._forget, context=context)
        return task

    def _forget(self, task: asyncio.Task) -> None:
        tasks = self.tasks[owner := OWNER.get("")]
        del tasks[task]
        if not tasks:
            del self.tasks[owner]

    def cancel_tasks(self, owner: str) -> None:
        for task in list(self.tasks.get(owner, ())):
            task.cancel()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Be this thread's loop; afterwards, let every task that is left unwind."""
        asyncio._set_running_loop(self)
        try:
            yield
        finally:
            try:
                self._unwind()
            finally:
                asyncio._set_running_loop(None)

    def _unwind(self) -> None:
        due = self._clock.agenda.setdefault(self._clock.now, [])
        self._allowance = self._most_at_once
        for owner in self.tasks:
            self.cancel_tasks(owner)
        with suppress(Exception):  # The run is over, and its own error, if any, is the one to see.
            for action in due:
                if not self.tasks:
                    break
                if isinstance(action, Timer):
                    action.fire()

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        asyncio.log.logger.error(context["message"], exc_info=context.get("exception"))  # type: ignore[attr-defined]


def _to_ns(seconds: float) -> int:
    return round(min(seconds, 1e12) * 1e9)
