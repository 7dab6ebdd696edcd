"""`context.evaluation.candidate`. Nothing starts before a candidate's first use."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any, Literal

from ._call import Call, Mode, Part, Request, service
from ._plain import BadReply, Caller, Pending
from ._values import JsonObject

Failure = Literal["wrong", "error", "timeout", "memory"]

_ids = count(1)


class CandidateError(Exception):
    """The candidate is at fault. Where it raised a `ValueError`, say, this is also a `ValueError`."""

    result: Failure = "error"


def _failure(result: Failure, *args: object, like: type[Exception] = Exception) -> CandidateError:
    kind = CandidateError if like is Exception else type(like.__name__, (CandidateError, like), {})
    error: CandidateError = kind.__new__(kind)  # type: ignore[call-overload]
    error.args, error.result = args, result
    return error


def _no_items(handle: int) -> Iterator[Any]:
    raise TypeError("This object stayed with the candidate, so it has no items here.")


class Candidate(Part[Mode]):
    """Untrusted code in a jail of its own, with no permissions. Only plain data crosses."""

    def __init__(self, call: Call, code: JsonObject) -> None:
        super().__init__(call)
        self._code = code
        self._id = next(_ids)
        self._caller = Caller(_no_items, {})
        self._is_open = False
        self._load_error: CandidateError | None = None

    @service
    async def call(self, name: str, args: Iterable[Any] = (), kwargs: Mapping[str, Any] | None = None) -> Any:
        """Calls one of its functions. Its calls share a process, and the changes it makes to `args` are made here."""
        pending = self._caller.request("call", name, args, kwargs or {})
        if not self._is_open:
            self._is_open = True
            try:
                loaded = await self._text(self._call.send("candidate.open", {"id": self._id, **self._code}))
                self._settle(self._caller.request("load", "", (), {}), loaded)
            except CandidateError as error:
                self._load_error = error
        if self._load_error:
            raise self._load_error
        sent = self._call.send("candidate.call", {"id": self._id, "request": pending.text.decode()})
        return self._settle(pending, await self._text(sent))

    @service
    async def run(self, stdin: str = "") -> str:
        """Runs it as a program in a new process, and gives what it printed."""
        printed = await self._text(self._call.send("candidate.run", {**self._code, "stdin": stdin}))
        return printed.decode(errors="replace")

    @service
    async def test(self, *, source: str, names: Iterable[str], setup: str = "") -> None:
        """Runs `setup` and then the tests in `source`, in which `names` lead to the candidate."""
        tests = {"setup": setup, "names": list(names), "tests": source}
        await self._text(self._call.send("candidate.test", {**self._code, **tests}))

    @service
    async def close(self) -> None:
        """Ends the process of its calls. The end of the evaluator's call does so too."""
        await self._call.ask("candidate.close", {"id": self._id})

    async def _text(self, request: Request) -> bytes:
        result, text = await request.answer()
        if result != "ok":
            raise _failure(result, (text or b"").decode(errors="replace"))
        return text or b""

    def _settle(self, pending: Pending, reply: bytes) -> Any:
        try:
            value, error = pending.settle(reply)
        except BadReply as fault:
            raise _failure("error", *fault.args) from None
        if error is None:
            return value
        # The others would end the evaluator, or one of its loops.
        is_ordinary = isinstance(error, Exception) and not isinstance(error, (StopIteration, StopAsyncIteration))
        like: Any = type(error) if is_ordinary else Exception
        raise _failure("memory" if isinstance(error, MemoryError) else "error", *error.args, like=like)
