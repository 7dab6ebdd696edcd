"""The one instance of a plugin in this process: its lifecycle and its calls.

Plain methods run one at a time. `async` ones share an event loop, which is made when the first needs it and runs only
while one is live.
"""

import inspect
import json
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any, NoReturn

from ._call import Call
from ._load import describe_failure, load_plugin
from ._loop import Loop
from ._operations import OPERATIONS, Fault, Steps
from ._output import ERROR, Output
from ._values import JsonObject, cut, decode, fields_of
from ._wire import (
    CALL,
    CANCEL,
    ENTER,
    FAILED,
    HELLO,
    LOAD,
    LOG,
    PING,
    PONG,
    REPLY,
    RETURNED,
    STOP,
    Message,
    Wire,
)
from ._workspace import Workspace
from .context import PluginExecutionContext, StartContext
from .plugin import ScientificPlugin

#: What a log line counts against `logBytes` beside its text.
_LOG_LINE_BYTES = 16

_current: ContextVar[Call | None] = ContextVar("call", default=None)

Unpack = Callable[[dict[str, str]], str]


def serve(unpack: Unpack, workspace: str | None) -> NoReturn:
    """`unpack` writes the plugin's files and gives their folder. `workspace` is the scope's, if it is mounted."""
    _Instance(unpack, workspace).serve_until(lambda: False)
    os._exit(0)


class _Instance:
    def __init__(self, unpack: Unpack, workspace: str | None) -> None:
        self._unpack = unpack
        self._workspace = workspace
        self._wire = Wire(self._receive)
        self._inbox: deque[Message] = deque()
        self._calls: dict[int, Call] = {}
        # Calls whose task has ended, with its value or its exception.
        self._ready: deque[tuple[Call, Steps, Any, BaseException | None]] = deque()
        self._loop: Loop | None = None
        self._entered = 0
        self._plugin: ScientificPlugin | None = None
        self._is_starting = False
        self._is_recurring = False
        self._wire.send(HELLO)

    def serve_until(self, is_done: Callable[[], object]) -> None:
        def has_work() -> object:
            return self._inbox or is_done()

        while not is_done():
            if self._ready:
                self._advance(*self._ready.popleft())
            elif self._inbox and not self._is_starting:
                self._take(self._inbox.popleft())
            elif self._loop and self._loop.live:
                self._loop.turn()
            else:
                self._wire.wait(has_work)

    def _serve_meanwhile(self, is_done: Callable[[], object]) -> None:
        """For a plain method that has called a plugin, which may be this one."""
        call, was_recurring = _current.get(), self._is_recurring
        if call is None or threading.current_thread() is not threading.main_thread():
            return self._wire.wait(is_done)
        self._output.finish()
        self._is_recurring = True
        try:
            self.serve_until(is_done)
        finally:
            self._is_recurring = was_recurring
            self._enter(call)

    def _receive(self, message: Message) -> None:
        """Runs in whichever thread is reading, so it runs none of the plugin's code."""
        kind = message[0]
        if kind in (REPLY, CANCEL):
            if call := self._calls.get(message[1]):
                call.settle(*message[2:]) if kind == REPLY else call.abort(message[2])
        elif kind == PING:
            self._wire.send(PONG)
        else:
            self._inbox.append(message)
        if self._loop and self._loop.live and (self._inbox or self._is_recurring):
            self._loop.wake()

    def _take(self, message: Message) -> None:
        if message[0] == CALL:
            _, number, _, head, inputs = message
            # Known before its mark is saved, since from then on a thread may read that it is cancelled.
            call = self._calls[number] = Call(number, self._limits, self._wire, self._serve_meanwhile)
            self._entered = number
            if self._wire.begin(number):
                self._own_log.log_bytes = 0
                self._advance(call, self._perform(call, head, inputs), None, None)
            else:
                del self._calls[number]
        elif message[0] == LOAD:
            self._load(json.loads(message[1]), json.loads(message[2]))
        elif message[0] == STOP:
            self._advance(self._own_log, self._shut_down(), None, None)

    def _load(self, setup: JsonObject, code: JsonObject) -> None:
        self._limits = setup["limits"]
        self._config = setup["config"]
        os.environ["TZ"] = setup["timeZone"]
        time.tzset()
        self._folder = self._unpack(code.pop("files"))
        self._code = code
        self._own_log = Call(0, self._limits, self._wire, self._wire.wait)
        self._output = Output(self._log, self._wire, self._limits["logBytes"], self._folder)

    def _perform(self, call: Call, head: str, inputs: str) -> Steps:
        operation, capability, facts = decode(head)
        plugin = self._plugin if self._plugin is not None else (yield from self._start(call))
        workspace = Workspace(call, self._workspace, operation == "job")
        try:
            context = PluginExecutionContext(call, self._config, facts, workspace.open)
            answer = yield from OPERATIONS[operation](plugin, capability, decode(inputs), context)
            if workspace.made:
                workspace.copy_back()
            return answer
        finally:
            if workspace.made and not self._wire.is_forked:
                shutil.rmtree(workspace.made, ignore_errors=True)

    def _start(self, call: Call) -> Generator[Any, Any, ScientificPlugin]:
        """After a failure, the next call tries again with a new instance."""
        self._is_starting = True
        plugin, step = None, "Importing the plugin"
        try:
            plugin = load_plugin(self._folder, self._code["entry"], self._code["class"], self._code["manifest"])
            step = "start()"
            wants_context = inspect.signature(plugin.start).parameters
            yield plugin.start(*([StartContext(call, self._config)] if wants_context else []))
            self._plugin = plugin
            return plugin
        except BaseException as error:
            yield from self._stop(plugin)
            raise Fault("LOAD_FAILED", f"{step} failed: ") from error
        finally:
            self._is_starting = False

    def _stop(self, plugin: ScientificPlugin | None) -> Generator[Any, Any, None]:
        try:
            yield None if plugin is None else plugin.stop()
        except BaseException as error:
            self._log(ERROR, f"stop() failed: {describe_failure(error, self._own_log, self._folder)['message']}")

    def _shut_down(self) -> Steps:
        yield from self._stop(self._plugin)
        self._output.finish()
        os._exit(0)

    def _enter(self, call: Call) -> None:
        _current.set(call)
        if call.id != self._entered:
            self._entered = call.id
            self._wire.send(ENTER, call.id)

    def _advance(self, call: Call, steps: Steps, value: Any, error: BaseException | None) -> None:
        """Runs a call until it ends, or until one of its methods suspends."""
        self._enter(call)
        try:
            while True:
                value, error = steps.send(value) if error is None else steps.throw(error), None
                if not hasattr(type(value), "__await__"):
                    continue
                loop = self._loop = self._loop or Loop(self._wire.poll)
                call.loop = loop.events
                try:
                    call.task, value = loop.begin(value, lambda *outcome: self._ready.append((call, steps, *outcome)))
                except BaseException as raised:
                    call.task, error = None, raised
                if call.task:
                    if call.abort_code:
                        call.task.cancel()
                    return
        except StopIteration as done:
            self._answer(call, RETURNED, done.value)
        except BaseException as raised:
            if self._wire.is_forked and isinstance(raised, SystemExit):
                os._exit(raised.code if isinstance(raised.code, int) else int(raised.code is not None))
            failure = fields_of(describe_failure(raised, call, self._folder))
            self._answer(call, FAILED, json.dumps(failure).encode())

    def _answer(self, call: Call, kind: int, text: bytes) -> None:
        if self._wire.is_forked:
            os._exit(int(kind == FAILED))
        self._output.finish()
        with self._wire.sending:
            call.end()
            del self._calls[call.id]
            self._wire.send(kind, call.id, text)

    def _log(self, level: int, text: str) -> None:
        with self._wire.sending:
            # A thread does not know which call started it, but where only one is live it can be no other's concern.
            call = _current.get() or (next(iter(self._calls.values()), None) if len(self._calls) == 1 else None)
            if call is None or call.id not in self._calls:
                call = self._own_log
            # The line that passes the limit is still sent, for the kernel to cut.
            if call.log_bytes <= self._limits["logBytes"]:
                line = cut(text, self._limits["logBytes"]).encode()
                call.log_bytes += len(line) + _LOG_LINE_BYTES
                self._wire.send(LOG, call.id, level, line)
