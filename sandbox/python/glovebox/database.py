"""`context.db` and `context.vectors`."""

import datetime
import inspect
import json
import math
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ._call import Call, Mode, Part, service
from ._streams import download, join
from ._values import MAX_INTEGER, JsonObject, Record, encode, fields_of, limit_exceeded, to_plain
from .errors import GloveboxError

#: A list for `?`, or a dict for `:name`. A bool is bound as 0 or 1, and a date as its ISO text.
SqlParams = Sequence[Any] | Mapping[str, Any]
#: A list or a numpy array.
Vector = Iterable[float]


class SqlChanges(Record):
    changes: int
    last_insert_rowid: int


class VectorMatch(Record):
    id: str
    #: The cosine: 1 is the same direction, and -1 the opposite.
    score: float
    metadata: JsonObject


async def _ask_for_list(call: Call, name: str, args: object, blobs: bytes | None = None) -> tuple[Any, bytes]:
    """A list comes as its JSON text, and then the blobs that it points into."""
    value, data = await call.request(name, args, blobs)
    packed = await join(download(call, value["download"])) if "download" in value else data or b""
    return json.loads(packed[: value["textBytes"]]), packed[value["textBytes"] :]


def _blobs_for(call: Call, args: object, blobs: bytearray, problem: str) -> bytes:
    """They count against `valueBytes` together with the arguments that point into them."""
    if blobs and len(blobs) + len(encode(args, "request", call.limits, "INVALID_INPUT")) > call.limits["valueBytes"]:
        raise limit_exceeded(problem, call.limits, "valueBytes")
    return bytes(blobs)


def _with_wire_vector(holder: Any, blobs: bytearray) -> Any:
    """Cosines ignore length, so a vector is scaled first: 32-bit floats would lose very large or small numbers."""
    vector = holder.get("vector") if isinstance(holder, dict) else None
    if not isinstance(vector, list | tuple):
        return holder
    start = len(blobs)
    if set(map(type, vector)) <= {int, float}:
        largest = max(map(abs, vector), default=0) or 1
        blobs += array("f", [number / largest for number in vector])
    else:
        blobs += array("f", [math.nan] * len(vector))
    return {**holder, "vector": [start, len(blobs)]}


def _to_wire(given: Any, name: object, blobs: bytearray) -> object:
    value = given.item() if getattr(given, "shape", None) == () else given
    if isinstance(value, int):
        return int(value) if abs(value) <= MAX_INTEGER else {"integer": str(value)}
    if isinstance(value, bytes | bytearray | memoryview):
        start = len(blobs)
        blobs += value
        return {"blob": [start, len(blobs)]}
    if isinstance(value, str | float | datetime.date | None):
        return value
    kinds = "a str, int, float, bool, date, bytes or None"
    raise GloveboxError("INVALID_INPUT", f"params[{name}] must be {kinds}. Store an object as JSON text.")


def _from_wire(value: Any, blobs: bytes) -> Any:
    if not isinstance(value, dict):
        return value
    return int(value["integer"]) if "integer" in value else blobs[slice(*value["blob"])]


class Database(Part[Mode]):
    """This plugin's SQLite database for this user. A call's statements run in order, on one connection."""

    @service
    async def query(self, sql: str, params: SqlParams = ()) -> list[dict[str, Any]]:
        """One statement. Gives its rows."""
        return await self._send("db.query", sql, params)

    @service
    async def run(self, sql: str, params: SqlParams = ()) -> SqlChanges:
        """One statement. Gives what it changed."""
        return SqlChanges._read((await self._send("db.run", sql, params))[0])

    @service
    async def exec(self, sql: str) -> None:
        """Any number of statements, with no parameters."""
        await self._send("db.exec", sql)

    @service
    async def transaction(self, work: Callable[["Database[Mode]"], Any]) -> Any:
        """Commits if `work` returns, and rolls back if it raises or the call ends first. It does not nest."""
        await self._send("db.exec", "BEGIN IMMEDIATE")
        try:
            result = work(self)
            result = await result if inspect.isawaitable(result) else result
            await self._send("db.exec", "COMMIT")
            return result
        except BaseException:
            # If this fails too, the call's end rolls it back.
            with suppress(GloveboxError):
                await self._send("db.exec", "ROLLBACK")
            raise

    async def _send(self, name: str, sql: str, given: SqlParams = ()) -> list[dict[str, Any]]:
        blobs = bytearray()
        params: object
        if isinstance(given, Mapping):
            params = {key: _to_wire(value, key, blobs) for key, value in given.items()}
        elif isinstance(given, list | tuple):
            params = [_to_wire(value, index, blobs) for index, value in enumerate(given)]
        else:
            raise GloveboxError("INVALID_INPUT", "params is a list or a tuple, or a dict for named parameters.")
        args = {"sql": sql, "params": params}
        sent = _blobs_for(self._call, args, blobs, "The statement's parameters are too large")
        rows, found = await _ask_for_list(self._call, name, args, sent)
        return [{key: _from_wire(value, found) for key, value in row.items()} for row in rows]


class Vectors(Part[Mode]):
    """This plugin's index for this user. All its vectors have the same length."""

    @service
    async def upsert(self, items: Sequence[Mapping[str, Any]]) -> None:
        """Stores all of the items, or none. Each has an `id`, a `vector` and perhaps `metadata`."""
        args, blobs = self._plain({"items": items}), bytearray()
        if isinstance(args["items"], list | tuple):
            args = {"items": [_with_wire_vector(item, blobs) for item in args["items"]]}
        await self._send("vectors.upsert", args, blobs)

    @service
    async def query(self, vector: Vector, k: int = 10, *, where: JsonObject | None = None) -> list[VectorMatch]:
        """The `k` nearest, best first, of those whose metadata has every value in `where`."""
        blobs = bytearray()
        args = _with_wire_vector(self._plain(fields_of({"vector": vector, "k": k, "where": where})), blobs)
        return [VectorMatch._read(match) for match in await self._send("vectors.query", args, blobs)]

    @service
    async def remove(self, ids: Sequence[str]) -> None:
        await self._call.ask("vectors.remove", {"ids": ids})

    def _plain(self, args: JsonObject) -> Any:
        return to_plain(args, "request", self._call.limits, "INVALID_INPUT")

    async def _send(self, name: str, args: object, blobs: bytearray) -> Any:
        sent = _blobs_for(self._call, args, blobs, "The request is too large. Send fewer vectors at once")
        return (await _ask_for_list(self._call, name, args, sent))[0]
