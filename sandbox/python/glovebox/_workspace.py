"""The folder behind `context.workspace`."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ._call import Call, block_on
from ._streams import download
from .files import write_file


class Workspace:
    """The scope's own where that is mounted, or else a new folder for one call.

    A job's workspace cannot be mounted in a process that was there before it. So its files are copied here on first
    use, and changes and removals are copied back.
    """

    made: Path | None = None

    def __init__(self, call: Call, mounted: str | None, is_job: bool) -> None:
        self._call = call
        self._mounted = mounted
        self._is_job = is_job
        self._copied: set[tuple[Path, int, int]] = set()
        #: Each file and folder that was copied here, and whether it is a folder.
        self._entries: list[tuple[str, bool]] = []

    def open(self) -> Path:
        if self._mounted and not self._is_job:
            return Path(self._mounted)
        self.made = Path(tempfile.mkdtemp(prefix="workspace-"))
        if self._is_job:
            # A property cannot be awaited, so in an async method too this blocks.
            try:
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(block_on, self._copy_in(self.made, ".")).result()
            except BaseException:
                # Copied back, half a copy would remove the job's files or cut them short.
                shutil.rmtree(self.made, ignore_errors=True)
                self.made, self._entries = None, []
                raise
            self._copied = self._files()
        return self.made

    def copy_back(self) -> None:
        if self.made and self._is_job:
            # Removals come first, since a file may have taken a folder's name. What a folder held goes before it.
            for name, is_folder in reversed(self._entries):
                copy = self.made / name
                if not (copy.is_dir() if is_folder else copy.is_file()):
                    block_on(self._remove(name, is_folder))
            for path, *_ in sorted(self._files() - self._copied):
                block_on(write_file(self._call, path.relative_to(self.made), path, os.access(path, os.X_OK)))

    def _files(self) -> set[tuple[Path, int, int]]:
        assert self.made
        found = ((path, path.stat()) for path in self.made.rglob("*") if path.is_file())
        return {(path, stat.st_mtime_ns, stat.st_size) for path, stat in found}

    async def _remove(self, name: str, is_folder: bool) -> None:
        await self._call.ask("files.remove", {"path": name, "recursive": is_folder})

    async def _copy_in(self, root: Path, folder: str) -> None:
        for entry in await self._call.ask("files.list", {"path": folder}):
            name = f"{folder}/{entry['name']}"
            if entry["kind"] != "other":
                self._entries.append((name, entry["kind"] == "folder"))
            if entry["kind"] == "folder":
                (root / name).mkdir()
                await self._copy_in(root, name)
            elif entry["kind"] == "file":
                offered = await self._call.ask("files.open", {"path": name, "whole": False})
                with open(root / name, "wb") as file:
                    async for chunk in download(self._call, offered):
                        file.write(chunk)
                # A change shows even if it comes within the same tick of the clock.
                os.utime(root / name, (1e9, 1e9))
