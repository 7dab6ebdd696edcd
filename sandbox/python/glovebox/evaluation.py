"""`context.evaluation`. Its split is that of src/values/holdout.ts, bit for bit: stored evaluations depend on it."""

import math
import re
import sys
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal, TypeVar

from ._call import Call, Mode, Part, service
from ._values import JsonObject
from .artifacts import Artifact, artifact_of
from .candidate import Candidate

Id = TypeVar("Id")
Rows = Literal["feedback", "held_back", "all"]


class EvaluationContext(Part[Mode]):
    def __init__(self, call: Call, facts: JsonObject) -> None:
        super().__init__(call)
        self.id: str = facts["id"]
        #: The id of the capability that scores it.
        self.capability: str = facts["capability"]
        #: The inputs that it fixes.
        self.inputs: JsonObject = facts["inputs"]
        #: The hidden answers.
        self.targets: dict[str, Artifact[Mode]] = {
            name: artifact_of(call, record) for name, record in facts["targets"].items()
        }
        #: Which rows `select` gives.
        self.rows: Rows = facts["rows"]
        self._share: float = facts["holdout"]
        # How many ids the last `select` gave, and how many of all are held back.
        self._counts: tuple[int, int] | None = None

    @service
    async def candidate(
        self, *, language: Literal["python", "javascript"], source: str, timeout_ms: int | None = None
    ) -> Candidate[Any]:
        """Untrusted code to run, which gets only what it is handed."""
        limit = {} if timeout_ms is None else {"timeoutMs": timeout_ms}
        return Candidate(self._call, {"language": language, "source": source, **limit})

    def select(self, ids: Iterable[Id], held_back: Iterable[object] | None = None) -> list[Id]:
        """Of all the targets' ids, those to score this time, in the given order. Read no other row's answer.

        Give `held_back` only where the targets themselves say which ids are held back.
        """
        every = list(ids)
        if self.rows == "all":
            self._counts = (len(every), 0)
            return every
        names = [_name_of(each) for each in every]
        held = _lowest_hashes(names, self._share) if held_back is None else set(map(_name_of, held_back))
        wanted = self.rows == "held_back"
        selected = [each for each, name in zip(every, names, strict=True) if (name in held) == wanted]
        count = len(selected) if wanted else len(every) - len(selected)
        if 0 < count < len(every):
            self._counts = (len(selected), count)
            return selected
        problem = "No row would be held back" if count == 0 else "No row would be left for feedback"
        fix = "Add rows, or raise holdout" if held_back is None else "Mark some rows for each use"
        raise ValueError(f"{problem}, of {len(every)}. {fix}. To score every row in each attempt, set holdout to 0.")


def _name_of(given: Any) -> str:
    """As JavaScript writes it, so that `7`, `7.0` and `"7"` are one id."""
    if isinstance(given, str):
        return given
    value = given.item() if hasattr(given, "item") else given
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, float) or not math.isfinite(value):
        # Its text could be a label, or differ from one process to the next.
        what = "missing" if isinstance(value, float) else f"of the type {type(value).__name__}"
        raise TypeError(f"An id is {what}. Give select() only texts and numbers.")
    if value == 0:
        return "0"
    if 1e-6 <= abs(value) < 1e21:
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    return re.sub("e-0", "e-", repr(value))


def _lowest_hashes(names: list[str], share: float) -> set[str]:
    hashes = {name: _hash(name) for name in set(names)}
    distinct = sorted(set(hashes.values()))
    # 0.29 of 100 rows is 29, though the product is a little less in floating point.
    count = math.floor(float(f"{len(distinct) * share:.15g}"))
    limit = distinct[min(count, len(distinct) - 1)] if distinct else 0
    return {name for name, value in hashes.items() if value < limit}


def _hash(text: str) -> int:
    high, low = 0x811C9DC5, 0x9E3779B9
    for unit in memoryview(text.encode(f"utf-16-{sys.byteorder[0]}e", "surrogatepass")).cast("H"):
        high = _mix(high ^ unit)
        low = _mix(low + unit & 0xFFFFFFFF)
    return _mix(high + low & 0xFFFFFFFF) >> 11 << 32 | low


def _mix(value: int) -> int:
    """The finalizer of MurmurHash3, by Austin Appleby (public domain)."""
    value = (value ^ value >> 16) * 0x85EBCA6B & 0xFFFFFFFF
    value = (value ^ value >> 13) * 0xC2B2AE35 & 0xFFFFFFFF
    return value ^ value >> 16
