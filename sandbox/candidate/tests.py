"""The tests' jail, on the evaluator's side. It takes the kernel's orders, and has a new socket to each candidate.

Nothing that one candidate makes tests do may be left for the next. So they get new variables each time, and those
that could change anything else run in a child.
"""

from __future__ import annotations

import contextlib
import os
import random  # noqa: F401 (many tests import it, which is slow)
import select
import sys
from _socket import SCM_RIGHTS, SOL_SOCKET, socket, socketpair
from collections.abc import Callable

import forks
from _plain import dumps, loads
from suite import DETAIL_BYTES, ERROR, FAULT, MEMORY, OK, Suite, compiled, describe

ENDED = ERROR + b"The candidate's process ended."
TOO_MUCH = ERROR + b"The candidate's output is too large."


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
            (first, is_first_contained), (second, is_second_contained) = compiled(setup), compiled(tests)
        except (SyntaxError, ValueError) as error:
            return FAULT + b"The tests are not valid Python. " + describe(error)

        def run() -> bytes:
            return Suite(self.ask).run(source, first, names, second)

        self._start()
        answer = run() if is_first_contained and is_second_contained else self._in_child(run)
        return self._end(b"k") or answer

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

    def _in_child(self, run: Callable[[], bytes]) -> bytes:
        verdicts, written = os.pipe()
        if os.fork() == 0:
            try:
                self.kernel.close()
                self.link.close()
                forks.discard(0, 1, 2)
                os.write(written, run())
            finally:
                os._exit(0)
        os.close(written)
        answer = os.read(verdicts, 2 * DETAIL_BYTES) or ERROR + b"The tests' process ended."
        os.close(verdicts)
        return MEMORY if forks.reap() > self._most_kib else answer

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
    forks.discard(0, 1)
    forks.prepare()
    forks.read(server.link, 1)
    answer = OK
    while True:
        forks.send(server.kernel, answer)
        order, *args = loads(forks.receive(server.kernel))
        answer = getattr(server, order)(*args)


if __name__ == "__main__":
    main()
