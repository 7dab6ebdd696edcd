"""One live call: its requests to the kernel, and how each is either awaited or waited for."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from functools import cached_property, partial
from itertools import count
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._values import Limits, cut, encode
from ._wire import PROGRESS, REQUEST, Wire
from .errors import GloveboxError

_PROGRESS_EVERY_SECONDS = 0.02

T = TypeVar("T")
P = ParamSpec("P")
Answer = tuple[Any, bytes | None]


class Request:
    def __init__(self, call: "Call", number: int) -> None:
        self._call = call
        self._number = number
        self._reply: tuple[str, bytes | None] | None = None
        self._future: asyncio.Future[None] | None = None

    def settle(self, reply: tuple[str, bytes | None] | None) -> None:
        """From any thread. With no reply, the call has ended."""
        self._reply = reply
        if future := self._future:
            future.get_loop().call_soon_threadsafe(lambda: None if future.done() else future.set_result(None))

    async def answer(self, *, may_recur: bool = False) -> Answer:
        """Where no event loop runs, this blocks and never suspends.

        With `may_recur` the answer may need another call to this plugin, so other calls run while it blocks.
        """
        call = self._call
        loop = asyncio._get_running_loop()
        if loop is None:
            (call.serve_until if may_recur else call.wire.wait)(self._is_settled)
        elif loop is call.loop:
            self._future = loop.create_future()
            if not self._is_settled():
                await self._future
        else:
            # Nothing reads the pipe for a loop that the plugin started.
            await loop.run_in_executor(None, call.wire.wait, self._is_settled)
        if self._reply is None:
            raise call.ended_error()
        reply = json.loads(self._reply[0])
        if "error" not in reply:
            return reply.get("value"), self._reply[1]
        refusal = GloveboxError(reply["error"]["code"], reply["error"]["message"])
        vars(refusal)["_refused"] = (call.id, self._number)
        raise refusal

    def _is_settled(self) -> bool:
        return self._reply is not None or self._call.has_ended


class Call:
    #: The SDK's own event loop, once the call has used it.
    loop: asyncio.AbstractEventLoop | None = None
    task: asyncio.Task[None] | None = None
    has_ended = False
    #: `TIMEOUT` or `CANCELLED`.
    abort_code: str | None = None
    log_bytes = 0
    _requests = 0
    _progress_at = 0.0
    _has_completed = False

    def __init__(
        self, number: int, limits: Limits, wire: Wire, serve_until: Callable[[Callable[[], object]], None]
    ) -> None:
        self.id = number
        self.limits = limits
        self.wire = wire
        self.serve_until = serve_until
        self._pending: dict[int, Request] = {}
        # Requests that wait for an earlier one's reply, so that no more than `openRequests` are open.
        self._held: deque[Callable[[], None]] = deque()

    @cached_property
    def program_ids(self) -> Iterator[int]:
        return count(1)

    def send(self, name: str, args: object, chunk: bytes | memoryview | None = None) -> Request:
        if self.wire.is_forked:
            raise GloveboxError("UNAVAILABLE", "The context does not work in a forked process. Pass it plain data.")
        text = encode(args, "request", self.limits, "INVALID_INPUT")
        with self.wire.sending:
            if self.has_ended:
                raise self.ended_error()
            self._requests = number = self._requests + 1
            request = self._pending[number] = Request(self, number)
            write = partial(self.wire.send, REQUEST, self.id, number, name.encode(), text, chunk=chunk)
            if len(self._pending) > self.limits["openRequests"]:
                self._held.append(write)
            else:
                write()
        return request

    async def request(self, name: str, args: object, chunk: bytes | memoryview | None = None) -> Answer:
        """Asks the kernel for a service. Gives the reply's value and its bytes."""
        return await self.send(name, args, chunk).answer()

    async def ask(self, name: str, args: object, chunk: bytes | memoryview | None = None) -> Any:
        return (await self.request(name, args, chunk))[0]

    def tell(self, name: str, args: object) -> None:
        """Frees something without waiting. The call's end frees it in any case."""
        if not self.has_ended:
            self.send(name, args)

    def settle(self, number: int, text: str, chunk: bytes | None) -> None:
        with self.wire.sending:
            request = self._pending.pop(number, None)
            if self._held:
                self._held.popleft()()
        if request:
            request.settle((text, chunk))

    def progress(self, fraction: float, message: str) -> None:
        millionths = round(min(1.0, max(0.0, float(fraction))) * 1e6)
        completes = millionths == 1_000_000 and not self._has_completed
        if self.wire.is_forked or (not completes and time.monotonic() < self._progress_at):
            return
        self._has_completed |= completes
        self._progress_at = time.monotonic() + _PROGRESS_EVERY_SECONDS
        with self.wire.sending:
            if not self.has_ended:
                self.wire.send(PROGRESS, self.id, millionths, cut(str(message), 1024).encode())

    def abort(self, code: str) -> None:
        self.abort_code = code
        # First, so that a coroutine sees asyncio's own cancellation and not a failed request.
        if task := self.task:
            task.get_loop().call_soon_threadsafe(task.cancel)
        self.end()

    def end(self) -> None:
        """From here on, the context stops working."""
        with self.wire.sending:
            self.has_ended = True
            self._held.clear()
            while self._pending:
                self._pending.popitem()[1].settle(None)

    def ended_error(self) -> GloveboxError:
        if self.abort_code == "TIMEOUT":
            return GloveboxError("TIMEOUT", "The call reached its deadline.")
        if self.abort_code:
            return GloveboxError("CANCELLED", "The call was cancelled.")
        return GloveboxError("CANCELLED", "This call has ended, and its context with it. Use that of the current call.")


def block_on(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs one of the SDK's coroutines where no event loop runs, and so where no request suspends it."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        value: T = done.value
        return value
    coroutine.close()
    raise RuntimeError("A plain method cannot await. Make it async, or pass it nothing that is.")


class Awaited:
    """For type checkers: the context of an `async` method."""


class Blocking:
    """For type checkers: the context of a plain method."""


Mode = TypeVar("Mode")


class Part(Generic[Mode]):
    """A part of the context."""

    def __init__(self, call: Call) -> None:
        self._call = call


class service(Generic[P, T]):
    """A method that is written once, as a coroutine. Inside an event loop it is awaited, and elsewhere it blocks."""

    def __init__(self, method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        self._method = method
        self.__doc__ = method.__doc__

    @overload
    def __get__(self, part: Part[Awaited], owner: object) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, part: Part[Blocking], owner: object) -> Callable[P, T]: ...
    def __get__(self, part: Part[Any], owner: object) -> Callable[P, Any]:
        return partial(awaited_or_blocking, self._method, part)


def awaited_or_blocking(method: Callable[..., Coroutine[Any, Any, Any]], /, *args: Any, **options: Any) -> Any:
    coroutine = method(*args, **options)
    return coroutine if asyncio._get_running_loop() else block_on(coroutine)
