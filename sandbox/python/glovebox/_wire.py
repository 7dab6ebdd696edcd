"""The pipes to the kernel, and the journal. docs/protocol.md says what each message means."""

import os
import select
import threading
import time
from collections.abc import Callable
from struct import Struct
from typing import Any

LOAD, CALL, REPLY, CANCEL, STOP, PING = range(6)
HELLO, ENTER, DECLINED, RETURNED, FAILED, REQUEST, LOG, PROGRESS = range(10, 18)
PONG = 19

INPUT_FD, _OUTPUT_FD, _JOURNAL_FD = 3, 4, 5

Message = list[Any]

_FRAME_HEAD = Struct(">IBBBI").pack
_TAGGED = Struct(">BI").pack
_JOURNAL_HEAD = Struct(">dII").pack
#: Binaries, counts and texts each have three tags in a row, for a number of 1, 2 or 4 bytes.
_SIZED = {first + rank: Struct(f">{form}") for first in (0xC4, 0xCC, 0xD9) for rank, form in enumerate("BHI")}
_LENGTH = _SIZED[0xCE].unpack_from

_SPIN_SECONDS = 0.0002 if (os.cpu_count() or 1) > 1 else 0
_MAX_MISSES = 8


def _encode(kind: int, call: int | None, fields: tuple[int | bytes, ...], chunk: bytes | memoryview | None) -> bytes:
    """The kernel takes MessagePack's widest forms, so each type has one. Texts are given as UTF-8."""
    if call is None:
        return bytes((0, 0, 0, 2, 0x91, kind))
    body = b""
    for field in fields:
        body += _TAGGED(0xDB, len(field)) + field if isinstance(field, bytes) else _TAGGED(0xCE, field)
    if kind == REQUEST:
        body += b"\xc0" if chunk is None else _TAGGED(0xC6, len(chunk)) + chunk
    return _FRAME_HEAD(len(body) + 7, 0x92 + len(fields) + (kind == REQUEST), kind, 0xCE, call) + body


def _decode(data: bytes, at: int, end: int) -> Message:
    message: Message = []
    at += 1
    while at < end:
        tag = data[at]
        at += 1
        if tag < 0x80 or tag == 0xC0:
            message.append(tag if tag < 0x80 else None)
            continue
        number = tag & 0x1F
        if tag > 0xC0:
            sized = _SIZED[tag]
            number = sized.unpack_from(data, at)[0]
            at += sized.size
            if 0xCC <= tag <= 0xCE:
                message.append(number)
                continue
        field = data[at : at + number]
        message.append(field if 0xC4 <= tag <= 0xC6 else field.decode("utf-8", "surrogatepass"))
        at += number
    return message


def _has_input() -> bool:
    return bool(select.select([INPUT_FD], [], [], 0)[0])


def _read(count: int) -> bytes:
    try:
        data = os.read(INPUT_FD, count)
    except ConnectionError:
        data = b""
    return data or os._exit(0)


def _complete(data: bytes, length: int) -> bytes:
    """The kernel never leaves a frame unfinished, so this waits only for bytes that are on their way."""
    parts = [data]
    missing = length - len(data)
    while missing > 0:
        parts.append(_read(min(missing, 1 << 18)))
        missing -= len(parts[-1])
    return b"".join(parts)


class Wire:
    """No thread is set aside for reading. Whichever waits for a message reads for all."""

    def __init__(self, receive: Callable[[Message], None]) -> None:
        self.sending = threading.RLock()
        #: In a process that the plugin forked. Its frames would break into those of its parent.
        self.is_forked = False
        self._receive = receive
        self._unsent = b""
        self._sent = 0
        self._lock = threading.RLock()
        self._turn = threading.Condition(self._lock)
        self._is_reading = False
        self._waiters = 0
        self._misses = self._skips = 0
        os.set_blocking(INPUT_FD, True)
        os.register_at_fork(after_in_child=lambda: setattr(self, "is_forked", True))

    def send(
        self, kind: int, call: int | None = None, *fields: int | bytes, chunk: bytes | memoryview | None = None
    ) -> None:
        if self.is_forked:
            return
        frame = _encode(kind, call, fields, chunk)
        with self.sending:
            data, self._unsent = self._unsent + frame, b""
            self._sent += len(data)
            done = os.write(_OUTPUT_FD, data)
            while done < len(data):
                done += os.write(_OUTPUT_FD, memoryview(data)[done:])

    def begin(self, call: int) -> bool:
        """Whether a call may begin. Its mark waits in the journal, which costs far less than waking the kernel."""
        with self.sending:
            if len(self._unsent) > 1024:
                self.send(ENTER, 0)
            frames = self._unsent = self._unsent + _FRAME_HEAD(7, 0x92, ENTER, 0xCE, call)
            checksum = self._sent & 0xFFFFFFFF
            for byte in frames:
                checksum = (checksum ^ byte) * 0x01000193 & 0xFFFFFFFF
            os.pwrite(_JOURNAL_FD, _JOURNAL_HEAD(self._sent, len(frames), checksum) + frames, 8)
        if call > int.from_bytes(os.pread(_JOURNAL_FD, 4, 0), "little"):
            return True
        self.send(DECLINED, call)
        return False

    def wait(self, is_done: Callable[[], object]) -> None:
        with self._lock:
            while not is_done():
                if not self._is_reading:
                    self._read_for_all(may_spin=True)
                    continue
                self._waiters += 1
                try:
                    self._turn.wait()
                finally:
                    self._waiters -= 1

    def poll(self) -> None:
        """Takes the messages that have arrived, and waits for none."""
        if self.is_forked:
            return
        with self._lock:
            if not self._is_reading and _has_input():
                self._read_for_all(may_spin=False)

    def _spin(self) -> None:
        """Waking a sleeping process costs more than a whole call. Where this does not pay, it is tried ever less."""
        if self._skips:
            self._skips -= 1
            return
        until = time.perf_counter() + _SPIN_SECONDS
        while not _has_input():
            if time.perf_counter() > until:
                self._skips = 2**self._misses - 1
                self._misses = min(self._misses + 1, _MAX_MISSES)
                return
        self._misses = 0

    def _read_for_all(self, may_spin: bool) -> None:
        self._is_reading = True
        self._lock.release()
        try:
            if may_spin:
                self._spin()
            data = _read(1 << 16)
            while data:
                if len(data) < 4:
                    data = _complete(data, 4)
                end = 4 + _LENGTH(data)[0]
                if len(data) < end:
                    data = _complete(data, end)
                self._receive(_decode(data, 4, end))
                data = data[end:]
        finally:
            self._lock.acquire()
            self._is_reading = False
            if self._waiters:
                self._turn.notify_all()
