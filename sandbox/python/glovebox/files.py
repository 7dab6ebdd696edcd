"""`context.files` and `context.exec`."""

import asyncio
import builtins
import os
from collections.abc import Sequence
from typing import Literal

from ._call import Call, Mode, Part, service
from ._streams import (
    CHUNK_BYTES,
    CONTENT_IS,
    Content,
    Stream,
    chunks_of,
    download,
    is_content,
    join,
    stream_of,
    text_of,
)
from ._values import JsonObject, Record, limit_exceeded
from .errors import ExecError, GloveboxError

PathName = str | os.PathLike[str]


class FileEntry(Record):
    name: str
    #: `other` is a link, a pipe or a device. None of those can be read.
    kind: Literal["file", "folder", "other"]
    size: int


class Files(Part[Mode]):
    """A relative path is in this scope's workspace. An absolute one must be in a granted folder."""

    @service
    async def read(self, path: PathName) -> bytes:
        """Reading and listing need `file_read`."""
        return await self._read(path)

    @service
    async def read_text(self, path: PathName) -> str:
        return text_of(await self._read(path))

    def stream(self, path: PathName) -> Stream:
        """For a file of any size."""
        return stream_of(self._call, lambda: self._call.ask("files.open", {"path": os.fspath(path), "whole": False}))

    @service
    async def list(self, path: PathName = ".") -> builtins.list[FileEntry]:
        """One folder's entries, by name."""
        return [FileEntry._read(entry) for entry in await self._call.ask("files.list", {"path": os.fspath(path)})]

    @service
    async def write(self, path: PathName, content: Content, *, executable: bool = False) -> None:
        """Needs `file_write`. Makes missing folders, and replaces the file whole or not at all."""
        await write_file(self._call, path, content, executable)

    @service
    async def remove(self, path: PathName, *, recursive: bool = False) -> None:
        """Needs `file_write`. What is not there is no error."""
        await self._call.ask("files.remove", {"path": os.fspath(path), "recursive": recursive})

    @service
    async def workspace_path(self) -> str:
        """The workspace's path on the host. Only for an `unjailed` plugin with `system_call`."""
        return str(await self._call.ask("exec.workspace", {}))

    async def _read(self, path: PathName) -> bytes:
        rest, first = await self._call.request("files.open", {"path": os.fspath(path), "whole": True})
        return await join(download(self._call, rest), first or b"") if rest else first or b""


async def write_file(call: Call, path: PathName, content: Content, executable: bool) -> None:
    if not is_content(content):
        raise GloveboxError("INVALID_INPUT", f"A file's content is {CONTENT_IS}.")
    name, args = "files.write", {"path": os.fspath(path), "executable": executable}
    try:
        # Only the last chunk is short, so a small file takes one request.
        rest = None
        async for chunk in chunks_of(content):
            if len(chunk) < CHUNK_BYTES:
                rest = chunk
            else:
                name, args = "files.append", {"draft": await call.ask(name, {**args, "last": False}, chunk)}
        await call.ask(name, {**args, "last": True}, rest)
    except BaseException:
        if "draft" in args:
            call.tell("files.abandon", args)
        raise


class ExecResult(Record):
    #: 128 and the signal's number, if one ended it.
    exit_code: int
    stdout: str
    stderr: str


async def run_program(
    call: Call, program: str, args: Sequence[str], stdin: str | bytes | None, options: JsonObject
) -> ExecResult:
    if not isinstance(stdin, str | bytes | None):
        raise GloveboxError("INVALID_INPUT", "stdin is a str or bytes.")
    data = stdin.encode("utf-8", "replace") if isinstance(stdin, str) else stdin
    if data and len(data) > call.limits["valueBytes"]:
        raise limit_exceeded("stdin is too large", call.limits, "valueBytes")
    which = {"id": next(call.program_ids)}

    async def output() -> dict[str, str]:
        offered = [] if call.has_ended else await call.ask("exec.output", which)
        stdout, stderr = [text_of(await join(download(call, each))) if each else "" for each in offered or (None, None)]
        return {"stdout": stdout, "stderr": stderr}

    try:
        exit_code = await call.ask("exec.run", {**which, "program": program, "args": args, "options": options}, data)
    except asyncio.CancelledError:
        call.tell("exec.cancel", which)
        # A program keeps its place among `programsAtOnce` until its output is taken.
        await output()
        raise
    except GloveboxError as refusal:
        error = ExecError(refusal.code, refusal.message)
        vars(error).update(vars(refusal), **await output())
        raise error from None
    return ExecResult(exit_code=exit_code, **await output())
