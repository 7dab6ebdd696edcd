"""The pipes to the kernel, and the journal. docs/protocol.md says what each message means."""

import os
import select
import threading
from collections.abc import Callable
from struct import Struct
from typing import Any

LOAD, CALL, REPLY, CANCEL, STOP, PING = range(6)
HELLO, ENTER, DECLINED, RETURNED, FAILED, REQUEST, LOG, PROGRESS = range(10, 18)
PONG = 19

INPUT_FD, _OUTPUT_FD, _JOURNAL_FD = 3, 4, 5

Message = list[Any]

_FRAME_HEAD = Struct(">IBB").pack
_TAGGED = Struct(">BI").pack
_JOURNAL_HEAD = Struct(">dII").pack


def _encode(kind: int, fields: tuple[int | bytes, ...], chunk: bytes | memoryview | None = None) -> bytes:
    """The kernel takes MessagePack's widest forms, so each type has one. Texts are given as UTF-8."""
    body = b""
    for field in fields:
        body += _TAGGED(0xCE, field) if isinstance(field, int) else _TAGGED(0xDB, len(field)) + field
    if kind == REQUEST:
        body += b"\xc0" if chunk is None else _TAGGED(0xC6, len(chunk)) + chunk
    return _FRAME_HEAD(len(body) + 2, 0x91 + len(fields) + (kind == REQUEST), kind) + body


def _decode(data: bytes, at: int, end: int) -> Message:
    message: Message = []
    at += 1
    while at < end:
        tag = data[at]
        at += 1
        if tag < 0x80:
            message.append(tag)
        elif tag == 0xC0:
            message.append(None)
        else:
            number = tag & 0x1F
            if tag > 0xC0:
                width = 1 << (tag - (0xD9 if tag >= 0xD9 else 0xCC if tag >= 0xCC else 0xC4))
                number = int.from_bytes(data[at : at + width], "big")
                at += width
            if 0xCC <= tag <= 0xCE:
                message.append(number)
                continue
            field = data[at : at + number]
            message.append(field if 0xC4 <= tag <= 0xC6 else field.decode("utf-8", "surrogatepass"))
            at += number
    return message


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
        self._turn = threading.Condition()
        self._is_reading = False
        os.set_blocking(INPUT_FD, True)
        os.register_at_fork(after_in_child=lambda: setattr(self, "is_forked", True))

    def send(self, kind: int, *fields: int | bytes, chunk: bytes | memoryview | None = None) -> None:
        if self.is_forked:
            return
        frame = _encode(kind, fields, chunk)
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
            frames = self._unsent = self._unsent + _encode(ENTER, (call,))
            checksum = self._sent & 0xFFFFFFFF
            for byte in frames:
                checksum = (checksum ^ byte) * 0x01000193 & 0xFFFFFFFF
            os.pwrite(_JOURNAL_FD, _JOURNAL_HEAD(self._sent, len(frames), checksum) + frames, 8)
        if call > int.from_bytes(os.pread(_JOURNAL_FD, 4, 0), "little"):
            return True
        self.send(DECLINED, call)
        return False

    def wait(self, is_done: Callable[[], object]) -> None:
        with self._turn:
            while not is_done():
                if self._is_reading:
                    self._turn.wait()
                else:
                    self._read_for_all()

    def poll(self) -> None:
        """Takes the messages that have arrived, and waits for none."""
        if self.is_forked:
            return
        with self._turn:
            if not self._is_reading and select.select([INPUT_FD], [], [], 0)[0]:
                self._read_for_all()

    def _read_for_all(self) -> None:
        self._is_reading = True
        self._turn.release()
        try:
            data = _read(1 << 16)
            while data:
                if len(data) < 4:
                    data = _complete(data, 4)
                end = 4 + int.from_bytes(data[:4], "big")
                if len(data) < end:
                    data = _complete(data, end)
                self._receive(_decode(data, 4, end))
                data = data[end:]
        finally:
            self._turn.acquire()
            self._is_reading = False
            self._turn.notify_all()
