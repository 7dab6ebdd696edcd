"""Bytes that cross in chunks."""

import builtins
import io
import json
import os
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping
from typing import Any

from ._call import Call, Mode, Part, block_on, service
from ._values import JsonObject

CHUNK_BYTES = 1 << 20
_READ_AHEAD = 3

#: A path stands for the bytes of that file.
Content = str | bytes | bytearray | memoryview | os.PathLike[str] | Iterable[bytes | str] | AsyncIterable[bytes | str]
CONTENT_IS = "a str, bytes, a Path or an iterable of bytes"


class Stream:
    """Chunks of bytes, for `for` or `async for`. It asks for nothing until it is read."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks

    def __iter__(self) -> Iterator[bytes]:
        while (chunk := block_on(self._next())) is not None:
            yield chunk

    async def _next(self) -> bytes | None:
        return await anext(self._chunks, None)


class Body(Part[Mode]):
    """Bytes that can be read whole."""

    @service
    async def bytes(self) -> builtins.bytes:
        return await self._whole()

    @service
    async def text(self) -> str:
        return text_of(await self._whole())

    @service
    async def json(self) -> Any:
        return json.loads(text_of(await self._whole()))

    async def _whole(self) -> builtins.bytes:
        raise NotImplementedError


async def download(call: Call, offered: JsonObject) -> AsyncIterator[bytes]:
    """Asks ahead only for chunks that are sure to exist."""
    args = {"stream": offered["stream"]}
    asked = deque([call.send("stream.read", args)])
    sure = -(-offered.get("size", 0) // CHUNK_BYTES) - 1
    try:
        while chunk := (await asked.popleft().answer())[1]:
            while not asked or (len(asked) < _READ_AHEAD and sure > 0):
                asked.append(call.send("stream.read", args))
                sure -= 1
            yield chunk
    except GeneratorExit:
        call.tell("stream.close", args)
        raise


def stream_of(call: Call, opening: Callable[[], Coroutine[Any, Any, JsonObject]]) -> Stream:
    async def chunks() -> AsyncIterator[bytes]:
        async for chunk in download(call, await opening()):
            yield chunk

    return Stream(chunks())


async def join(chunks: AsyncIterable[bytes], first: bytes = b"") -> bytes:
    # It hands over its buffer, where joining a list would hold all the bytes twice.
    whole = io.BytesIO()
    whole.write(first)
    async for chunk in chunks:
        whole.write(chunk)
    return whole.getvalue()


def text_of(data: bytes) -> str:
    """As `TextDecoder` reads it: without the byte order mark that spreadsheets write."""
    return data.decode("utf-8-sig", "replace")


def is_content(value: object) -> bool:
    # An array or a table is iterable too, but has no one meaning as bytes.
    is_data = isinstance(value, Mapping) or hasattr(value, "shape") and not isinstance(value, memoryview)
    return isinstance(value, os.PathLike | Iterable | AsyncIterable) and not is_data


async def chunks_of(content: Content) -> AsyncIterator[bytes]:
    """Content as pieces of `CHUNK_BYTES`, of which only the last is short."""
    joined = bytearray()
    async for part in _parts_of(content):
        data = part.encode("utf-8", "replace") if isinstance(part, str) else part
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"A stream of content must give bytes or str, not {type(data).__name__}.")
        rest = memoryview(data).cast("B")
        while rest:
            room = CHUNK_BYTES - len(joined)
            joined += rest[:room]
            rest = rest[room:]
            if len(joined) == CHUNK_BYTES:
                yield bytes(joined)
                joined.clear()
    if joined:
        yield bytes(joined)


async def _parts_of(content: Content) -> AsyncIterator[object]:
    if isinstance(content, str | bytes | bytearray | memoryview):
        yield content
    elif isinstance(content, os.PathLike):
        with open(content, "rb") as file:
            while data := file.read(CHUNK_BYTES):
                yield data
    elif isinstance(content, AsyncIterable):
        async for part in content:
            yield part
    else:
        for part in content:
            yield part
