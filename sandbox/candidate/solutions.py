"""The candidates' jail. Its process 1 forks one candidate at a time, and ends it before the next begins.

That parent gets only descriptors. It never reads a source, an argument or an answer, so no child inherits any.
"""

from __future__ import annotations

import atexit
import operator
import os
import sys
from _socket import CMSG_SPACE, socket
from collections.abc import Callable
from signal import SIGKILL
from types import ModuleType
from typing import Any

import forks
from _plain import Exchange, dumps, loads, members
from _walls import add_filter


class Solution:
    """A candidate's code, and the objects that it has lent to its evaluator."""

    def __init__(self, name: str) -> None:
        module = sys.modules[name] = ModuleType(name)
        self._names = vars(module)
        self._lent: list[Any] = []
        self._iterators: dict[int, Any] = {}

    def load(self, source: str) -> None:
        exec(compile(source, "solution.py", "exec", dont_inherit=True), self._names)

    def answer(self, request: bytes) -> bytes:
        verb, subject, nodes, named = loads(request)

        def encode_other(value: Any) -> list[Any]:
            if not hasattr(type(value), "__next__"):
                return ["object", self._lend(value), truth_of(value), type(value).__name__]
            return ["items", *exchange.encode_all(value)] if verb == "call" else ["iterator", self._lend(value)]

        exchange = Exchange(encode_other, lambda node: self._lent[node[1]])
        args = exchange.decode_all(nodes)
        kwargs = {name: exchange.decode(node) for name, node in named.items()}
        before = [members(container) for container in exchange.containers]
        kinds = None
        try:
            node = exchange.encode(self._find(verb, subject)(*args, **kwargs))
        except BaseException as error:
            kinds = [[kind.__module__, kind.__name__] for kind in type(error).__mro__]
            exchange.rewind(len(before))
            node = exchange.encode(error.args)
        changes = []
        for number, old in enumerate(before):
            new = members(exchange.containers[number])
            if len(old) != len(new) or not all(map(operator.is_, old, new)):
                changes.append([number, *exchange.encode_all(new)])
        return dumps([kinds, node, changes])

    def _find(self, verb: str, subject: Any) -> Callable[..., Any]:
        if verb == "load":
            return lambda: self.load(subject)
        if verb == "next":
            return lambda: self._next(subject)
        found: Callable[..., Any] = self._names[subject] if subject in self._names else eval(subject, self._names)
        return found

    def _next(self, handle: int) -> list[Any]:
        """A list of the next item. At the end it is empty, and the next request starts over."""
        if handle not in self._iterators:
            self._iterators[handle] = iter(self._lent[handle])
        try:
            return [next(self._iterators[handle])]
        except StopIteration:
            del self._iterators[handle]
            return []

    def _lend(self, value: object) -> int:
        self._lent.append(value)
        return len(self._lent) - 1


def truth_of(value: object) -> bool | None:
    try:
        return bool(value)
    except Exception:
        return None


def run_program(source: str) -> int:
    """As `python solution.py` would. Gives its exit status."""
    status = 0
    try:
        Solution("__main__").load(source)
    except SystemExit as stop:
        status = 1 if stop.code else 0
    except MemoryError:
        return forks.OUT_OF_MEMORY
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    # A file of its own on descriptor 1 is flushed when its last name goes.
    vars(sys.modules["__main__"]).clear()
    for stream in (sys.stdout, sys.__stdout__):
        if stream and not getattr(stream, "closed", False):
            stream.flush()
    return status


def be_candidate(fds: list[int], walls: bytes) -> int:
    forks.discard(0, 1, 2)
    for target, fd in enumerate(fds[1:]):
        os.dup2(fd, target)
        os.close(fd)
    add_filter(walls)
    channel = socket(fileno=fds[0])
    # Whatever goes wrong after this byte is the candidate's doing.
    channel.send(b"+")
    if len(fds) > 1:
        return run_program(loads(forks.receive(channel)))
    solution = Solution("solution")
    while True:
        forks.send(channel, solution.answer(forks.receive(channel)))


def warm_up() -> None:
    """Python fills caches and rewrites code as it runs. Each child would do that again, and copy the pages for it."""
    source = "from typing import List\ndef f(items: List[int]) -> bool:\n    return [a for a in enumerate(items)]"
    for _ in range(16):
        solution = Solution("solution")
        solution.answer(dumps(["load", source, [], {}]))
        solution.answer(dumps(["lazy", "f", [["list", 1, 1.5, ""]], {}]))


def main() -> None:
    link = forks.inherit(3)
    with open(sys.argv[1], "rb") as file:
        walls = file.read()
    sys.argv[:] = ["solution.py"]
    warm_up()
    forks.prepare()
    link.send(b"+")
    while True:
        order, passed, _, _ = link.recvmsg(1, CMSG_SPACE(12))
        if not order:
            return
        fds = list(memoryview(passed[0][2]).cast("i"))
        pid = os.fork()
        if pid == 0:
            status = 1
            try:
                link.close()
                status = be_candidate(fds, walls)
            finally:
                os._exit(status)
        for fd in fds:
            os.close(fd)
        # A program is waited for, and any other candidate is killed.
        if link.recv(1) != b"w":
            os.kill(pid, SIGKILL)
        _, status, usage = os.wait4(pid, 0)
        link.sendall(b"%8d%16d" % (os.waitstatus_to_exitcode(status), usage.ru_maxrss))


if __name__ == "__main__":
    main()
