"""The tests' jail, on the evaluator's side. It takes the kernel's orders, and has a new socket to each candidate.

Tests run in a child, so that nothing which one candidate makes them do is left for the next.
"""

from __future__ import annotations

import contextlib
import functools
import os
import random  # noqa: F401 (many tests import it, which is slow)
import select
import sys
from _socket import SCM_RIGHTS, SOL_SOCKET, socket, socketpair
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any, NoReturn

import forks
from _plain import BadReply, Caller, NotPlainData, dumps, loads

#: An answer to the kernel is one of these, and then a text.
OK, WRONG, ERROR, MEMORY, FAULT = b"o", b"w", b"e", b"m", b"f"
ENDED = ERROR + b"The candidate's process ended."
TOO_MUCH = ERROR + b"The candidate's output is too large."
DETAIL_BYTES = 2000
LOADED = dumps([None, None, []])


def describe(error: BaseException) -> bytes:
    return f"{type(error).__name__}: {error}".encode(errors="replace")[:DETAIL_BYTES]


@functools.lru_cache(maxsize=1024)
def compiled(source: str) -> CodeType:
    return compile(source, "tests.py", "exec", dont_inherit=True)


class Tests:
    """One run of tests, in a process of its own. `finish` ends that process, so no test can catch a verdict."""

    def __init__(self, ask: Callable[[bytes], bytes], verdicts: int) -> None:
        module = sys.modules["tests"] = ModuleType("tests")
        self._names = vars(module)
        self._ask = ask
        self._verdicts = verdicts
        self._caller = Caller(self._items, self._names)
        self._raised: BaseException | None = None

    def run(self, setup: CodeType, names: list[str], tests: CodeType) -> NoReturn:
        try:
            exec(setup, self._names)
        except BaseException as error:
            self.finish(FAULT + b"The tests' setup failed. " + describe(error))
        self._names.update({name: self._function(name) for name in names})
        try:
            exec(tests, self._names)
        except MemoryError:
            self.finish(MEMORY)
        except BaseException as error:
            is_own = error is not self._raised
            if is_own and isinstance(error, ImportError):
                self.finish(FAULT + b"The tests cannot run with this Python. " + describe(error))
            self.finish((WRONG if is_own and isinstance(error, AssertionError) else ERROR) + describe(error))
        self.finish(OK)

    def finish(self, answer: bytes) -> NoReturn:
        os.write(self._verdicts, answer)
        os._exit(0)

    def _function(self, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self._request("lazy", name, args, kwargs)

        call.__name__ = name
        return call

    def _items(self, handle: int) -> Iterator[Any]:
        while item := self._request("next", handle, (), {}):
            yield item[0]

    def _request(self, verb: str, subject: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            request = self._caller.request(verb, subject, args, kwargs)
            answer = self._ask(request.text)
            if answer[:1] != OK:
                self.finish(answer)
            value, error = request.settle(answer[1:])
        except NotPlainData as fault:
            self.finish(FAULT + describe(fault))
        except BadReply as fault:
            self.finish(ERROR + describe(fault))
        if error is None:
            return value
        # Inside `map()`, it would pass for the end of the cases.
        self._raised = (
            RuntimeError("The candidate raised StopIteration.") if isinstance(error, StopIteration) else error
        )
        raise self._raised


class Server:
    def __init__(self, most_bytes: int, most_kib: int) -> None:
        self.kernel = forks.inherit(3)
        self.link = forks.inherit(4)
        self._most_bytes = most_bytes
        self._most_kib = most_kib
        self._candidate: socket

    def open(self, source: str) -> bytes:
        """Starts a candidate, and gives its reply to being loaded."""
        self._start()
        return self.ask(dumps(["load", source, [], {}]))

    def call(self, request: str) -> bytes:
        return self.ask(request.encode())

    def close(self) -> bytes:
        return self._end(b"k") or OK

    def test(self, source: str, setup: str, names: list[str], tests: str) -> bytes:
        try:
            code = compiled(setup), names, compiled(tests)
        except (SyntaxError, ValueError) as error:
            return FAULT + b"The tests are not valid Python. " + describe(error)
        loaded = self.open(source)
        verdicts, written = os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                self.kernel.close()
                self.link.close()
                forks.discard_output()
                run = Tests(self.ask, written)
                if loaded != OK + LOADED:
                    run.finish(self._why_not_loaded(loaded))
                run.run(*code)
            finally:
                os._exit(1)
        os.close(written)
        answer = os.read(verdicts, 2 * DETAIL_BYTES) or ERROR + b"The tests' process ended."
        os.close(verdicts)
        return max(self._end(b"k"), MEMORY if forks.reap() > self._most_kib else b"") or answer

    def run(self, source: str, stdin: str) -> bytes:
        (their_input, to_input), (from_output, their_output) = os.pipe(), os.pipe()
        self._start(their_input, their_output)
        forks.send(self._candidate, dumps(source))
        output = self._pump(to_input, memoryview(stdin.encode(errors="replace")), from_output)
        if len(output) > self._most_bytes:
            return self._end(b"k") or TOO_MUCH
        return self._end(b"w") or OK + output

    def ask(self, request: bytes) -> bytes:
        try:
            forks.send(self._candidate, request)
            return OK + forks.receive(self._candidate, self._most_bytes)
        except OverflowError:
            return TOO_MUCH
        except OSError:
            return ENDED

    def _why_not_loaded(self, answer: bytes) -> bytes:
        if answer[:1] != OK:
            return answer
        _, error = Caller(lambda _: None, {}).request("load", "", (), {}).settle(answer[1:])
        return MEMORY if isinstance(error, MemoryError) else ERROR + describe(error or BadReply())

    def _start(self, *stdio: int) -> None:
        self._candidate, theirs = socketpair()
        fds = [theirs.detach(), *stdio]
        packed = b"".join([fd.to_bytes(4, sys.byteorder) for fd in fds])
        self.link.sendmsg([b"s"], [(SOL_SOCKET, SCM_RIGHTS, packed)])
        for fd in fds:
            os.close(fd)
        if not self._candidate.recv(1):
            raise SystemExit("A candidate could not raise its walls.")

    def _end(self, how: bytes) -> bytes:
        """Returns once the candidate is gone: with an answer, if the way it went decides one."""
        self.link.send(how)
        report = forks.read(self.link, 24)
        self._candidate.close()
        status, peak_kib = int(report[:8]), int(report[8:])
        if peak_kib > self._most_kib or status == forks.OUT_OF_MEMORY:
            return MEMORY
        return ERROR + b"The program failed." if how == b"w" and status != 0 else b""

    def _pump(self, to_input: int, unsent: memoryview, from_output: int) -> bytearray:
        output = bytearray()
        writing = [to_input]
        os.set_blocking(to_input, False)
        while len(output) <= self._most_bytes:
            readable, writable, _ = select.select([from_output], writing, [])
            if writable:
                try:
                    with contextlib.suppress(BlockingIOError):
                        unsent = unsent[os.write(to_input, unsent) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                if not unsent:
                    os.close(writing.pop())
            if readable:
                more = os.read(from_output, 1 << 16)
                if not more:
                    break
                output += more
        for fd in (from_output, *writing):
            os.close(fd)
        return output


def main() -> None:
    server = Server(int(sys.argv[1]), int(sys.argv[2]))
    # Python makes a function quick only once it has run a few times, and that writes to its code.
    for _ in range(16):
        Tests(lambda _: OK + dumps([None, ["list", 1], []]), -1)._function("")([("", 1.5)])
    forks.prepare()
    forks.read(server.link, 1)
    answer = OK
    while True:
        forks.send(server.kernel, answer)
        order, *args = loads(forks.receive(server.kernel))
        answer = getattr(server, order)(*args)


if __name__ == "__main__":
    main()
