"""Turns `print`, `logging`, warnings and what native code writes into log lines."""

import faulthandler
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

from ._wire import Wire

DEBUG, INFO, WARN, ERROR = range(4)

Log = Callable[[int, str], None]


class _Descriptor(io.RawIOBase):
    """Standard output or error. Python's writes come here. Native code and other processes write to a file.

    A pipe would need a thread to empty it, and native code that holds the interpreter's lock would still fill it.
    """

    def __init__(self, number: int, level: int, output: "Output") -> None:
        self._number = number
        self._level = level
        self._output = output
        self._unfinished = b""
        self._taken = 0
        path = os.path.join(os.environ.get("TMPDIR", "/tmp"), f".output-{os.urandom(8).hex()}")
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        os.unlink(path)
        os.dup2(self._file, number)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._number

    def write(self, data: Any) -> int:
        if self._output.wire.is_forked:
            return os.write(self._number, data)
        self.take_native()
        self._add(bytes(data))
        return len(data)

    def take_native(self) -> None:
        size = os.lseek(self._file, 0, os.SEEK_END)
        if size == self._taken:
            return
        # Someone who opens /dev/stdout anew empties the file.
        start, self._taken = self._taken if size > self._taken else 0, size
        self._add(os.pread(self._file, min(size - start, self._output.max_bytes + 1), start))
        if size > self._output.max_bytes:
            os.ftruncate(self._file, 0)
            self._taken = 0

    def finish(self) -> None:
        self.take_native()
        if self._unfinished:
            self._add(b"\n")

    def _add(self, data: bytes) -> None:
        lines, newline, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        if newline:
            self._output.log(self._level, lines.decode("utf-8", "replace"))
        if len(self._unfinished) > 1 << 16:
            self._add(b"\n")


class Output(logging.Handler):
    def __init__(self, log: Log, wire: Wire, max_bytes: int, folder: str) -> None:
        super().__init__()
        self.log = log
        self.wire = wire
        self.max_bytes = max_bytes
        self._folder = folder + "/"
        # The kernel shows what the first standard error holds when a process dies.
        faulthandler.enable(os.dup(2))
        self._descriptors = (_Descriptor(1, INFO, self), _Descriptor(2, ERROR, self))
        self._streams = sys.stdout, sys.stderr = [
            io.TextIOWrapper(each, "utf-8", "backslashreplace", write_through=True)  # type: ignore[type-var]
            for each in self._descriptors
        ]
        logging.root.addHandler(self)
        logging.root.setLevel(logging.INFO)
        warnings.showwarning = self._show_warning

    def finish(self) -> None:
        """Passes on all that has been written, since its call is about to end."""
        for descriptor in self._descriptors:
            descriptor.finish()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._say(min(ERROR, max(DEBUG, record.levelno // 10 - 1)), self.format(record))
        except Exception:
            self.handleError(record)

    def _show_warning(
        self,
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: Any = None,
        line: Any = None,
    ) -> None:
        place = f"{filename}:{lineno}: " if filename.startswith(self._folder) else ""
        self._say(WARN, f"{place}{category.__name__}: {message}")

    def _say(self, level: int, text: str) -> None:
        text = text.replace(self._folder, "")
        if self.wire.is_forked:
            print(text, file=self._streams[level > INFO])
        else:
            self.log(level, text)
