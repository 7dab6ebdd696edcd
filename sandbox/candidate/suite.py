"""One run of a task's tests against a candidate, and whether such a run can leave anything behind."""

from __future__ import annotations

import dis
import functools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any, NoReturn

from _plain import BadReply, Caller, NotPlainData

#: An answer to the kernel is one of these, and then a text.
OK, WRONG, ERROR, MEMORY, FAULT = b"o", b"w", b"e", b"m", b"f"
DETAIL_BYTES = 2000

STATELESS_MODULES = {"bisect", "cmath", "collections", "copy", "heapq", "itertools", "math", "re", "string", "typing"}
#: The ways out of a module's own names, beside imports and names that start with an underscore.
REACHING_NAMES = {
    *("breakpoint", "compile", "delattr", "eval", "exec", "exit", "get_type_hints", "getattr", "globals", "help"),
    *("input", "license", "locals", "open", "quit", "setattr", "sys", "vars"),
}


def is_contained(code: CodeType) -> bool:
    """Whether it can change only its own variables, whatever plain data it is given."""
    operations = code.co_code[::2]
    if dis.opmap["STORE_ATTR"] in operations or dis.opmap["DELETE_ATTR"] in operations:
        return False
    if any(name in REACHING_NAMES or (name.startswith("_") and name != "_") for name in code.co_names):
        return False
    if dis.opmap["IMPORT_NAME"] in operations:
        imported = {each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"}
        if not imported <= STATELESS_MODULES:
            return False
    return all(is_contained(each) for each in code.co_consts if isinstance(each, CodeType))


@functools.lru_cache(maxsize=2048)
def compiled(source: str) -> tuple[CodeType, bool]:
    code = compile(source, "tests.py", "exec", dont_inherit=True)
    return code, is_contained(code)


def describe(error: BaseException) -> bytes:
    try:
        text = f"{type(error).__name__}: {error}"
    except Exception:
        text = type(error).__name__
    return text.encode(errors="replace")[:DETAIL_BYTES]


class Stopped(BaseException):
    """The verdict is made. A test that catches this changes nothing."""


class Suite:
    def __init__(self, ask: Callable[[bytes], bytes]) -> None:
        module = sys.modules["tests"] = ModuleType("tests")
        self._names = vars(module)
        self._ask = ask
        self._caller = Caller(self._items, self._names)
        self._raised: list[BaseException] = []
        self._verdict = b""

    def run(self, source: str, setup: CodeType, names: list[str], tests: CodeType) -> bytes:
        try:
            exec(setup, self._names)
        except BaseException as error:
            return FAULT + b"The tests' setup failed. " + describe(error)
        self._names.update({name: self._function(name) for name in names})
        try:
            self._request("load", source, (), {})
            exec(tests, self._names)
        except BaseException as error:
            self._verdict = self._verdict or self._judge(error)
        # With a verdict it sends nothing more, so a test's leftover generator cannot call the next candidate.
        self._verdict = self._verdict or OK
        return self._verdict

    def _judge(self, error: BaseException) -> bytes:
        is_own = error not in self._raised
        if is_own and isinstance(error, ImportError):
            return FAULT + b"The tests cannot run with this Python. " + describe(error)
        if isinstance(error, MemoryError):
            return MEMORY
        return (WRONG if is_own and isinstance(error, AssertionError) else ERROR) + describe(error)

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
            pending = self._caller.request(verb, subject, args, kwargs)
            answer = self._verdict or self._ask(pending.text)
            if self._verdict or answer[:1] != OK:
                self._stop(answer)
            value, error = pending.settle(answer[1:])
        except NotPlainData as fault:
            self._stop(FAULT + describe(fault))
        except BadReply as fault:
            self._stop(ERROR + describe(fault))
        if error is None:
            return value
        # Inside `map()`, it would pass for the end of the cases.
        self._raised.append(RuntimeError("It raised StopIteration.") if isinstance(error, StopIteration) else error)
        raise self._raised[-1]

    def _stop(self, verdict: bytes) -> NoReturn:
        self._verdict = self._verdict or verdict
        raise Stopped
