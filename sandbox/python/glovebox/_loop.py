"""The event loop of a plugin's `async` methods.

Making a task and turning the loop cost as much as the rest of a call, and many methods never suspend. So a method's
first step runs at once, as asyncio's eager tasks do from Python 3.12, and the loop turns only if it has suspended.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import Context, copy_context
from types import CoroutineType
from typing import Any

from ._wire import INPUT_FD

Ended = Callable[[Any, BaseException | None], None]


class _Rest(Coroutine[Any, Any, None]):
    """The coroutine of a task that is made ahead: the rest of the next method that suspends, if there is one."""

    begun: tuple[Context, Coroutine[Any, Any, Any], Ended] | None = None
    #: What its first step yielded, which the task has yet to see.
    awaited: list[Any]
    is_spent = False

    def send(self, value: Any) -> Any:
        if self.begun and self.awaited:
            if (future := self.awaited.pop()) is not None:
                # Another task that awaits the same future may have cleared this mark meanwhile.
                future._asyncio_future_blocking = True
            return future
        return self._step("send", value)

    def throw(self, error: Any, *_: Any) -> Any:
        self.awaited = []
        return self._step("throw", error)

    def _step(self, how: str, value: Any) -> Any:
        self.is_spent = True
        if self.begun:
            context, coroutine, ended = self.begun
            try:
                return context.run(getattr(coroutine, how), value)
            except StopIteration as done:
                ended(done.value, None)
            except BaseException as error:
                ended(None, error)
        raise StopIteration

    def close(self) -> None:
        pass

    def __await__(self) -> Any:
        raise TypeError("Await the task.")


class Loop:
    def __init__(self, on_readable: Callable[[], None]) -> None:
        self.events = asyncio.new_event_loop()
        self.events.add_reader(INPUT_FD, on_readable)
        # The loop sets these only while it turns. They close an async generator that was left unfinished.
        sys.set_asyncgen_hooks(self.events._asyncgen_firstiter_hook, self.events._asyncgen_finalizer_hook)  # type: ignore[attr-defined]
        #: How many methods have suspended, and not yet ended.
        self.live = 0
        self._make_spare()

    def begin(self, awaitable: Awaitable[Any], ended: Ended) -> tuple[asyncio.Task[None] | None, Any]:
        """Gives the task and later calls `ended`, or no task and the value. It raises what the first step does."""
        # A task that a plugin has kept or cancelled must not stand for another call.
        is_touched = sys.getrefcount(self._spare) != self._references or self._spare._must_cancel  # type: ignore[attr-defined]
        if is_touched or self._rest.is_spent:
            self._make_spare()
        coroutine = awaitable if isinstance(awaitable, CoroutineType) else _awaiting(awaitable)
        context = copy_context()
        asyncio._set_running_loop(self.events)
        asyncio._enter_task(self.events, self._spare)
        try:
            awaited = context.run(coroutine.send, None)
        except StopIteration as done:
            return None, done.value
        finally:
            asyncio._leave_task(self.events, self._spare)
            asyncio._set_running_loop(None)

        def end(value: Any, error: BaseException | None) -> None:
            self.live -= 1
            ended(value, error)
            self.events.stop()

        self.live += 1
        self._rest.begun, self._rest.awaited, self._rest.is_spent = (context, coroutine, end), [awaited], True
        return self._spare, None

    def turn(self) -> None:
        """Until a method ends, or `wake`."""
        # asyncio lets these two out of the loop, and also gives them to whoever awaits the task that raised them.
        with suppress(SystemExit, KeyboardInterrupt):
            self.events.run_forever()

    def wake(self) -> None:
        """From any thread."""
        self.events.call_soon_threadsafe(self.events.stop)

    def _make_spare(self) -> None:
        """It is the current task in a first step, since `asyncio.timeout` and its kin need one."""
        self._rest = _Rest()
        self._spare = self.events.create_task(self._rest)
        self._references = sys.getrefcount(self._spare)


async def _awaiting(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
