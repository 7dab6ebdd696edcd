"""What the two fork servers share. Each is process 1 of its jail, so no signal from inside can end it."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
from _socket import MSG_WAITALL, socket

from _walls import call

# Children would otherwise import the usual modules again, each time.
PRELOADED = "bisect cmath collections copy functools heapq itertools math operator re string typing"

PR_SET_DUMPABLE = 4
FIRST_READ = 4096
#: How a program says that it ended on a MemoryError.
OUT_OF_MEMORY = 251


def prepare() -> None:
    """Puts this process out of its children's reach, and does once what each of them would have to."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.getpid() != 1:
        raise SystemExit("The fork server is not process 1 of its jail.")
    # No process without a capability can now read or write its memory, or take its descriptors.
    call("prctl", PR_SET_DUMPABLE, 0)
    for name in PRELOADED.split():
        __import__(name)
    gc.collect()
    # A collection in a child would write to every object, and so copy every page.
    gc.freeze()


def inherit(fd: int) -> socket:
    channel = socket(fileno=fd)
    channel.setblocking(True)
    return channel


def discard(*fds: int) -> None:
    null = os.open("/dev/null", os.O_RDWR)
    for fd in fds:
        os.dup2(null, fd)
    os.close(null)


def reap() -> int:
    """Ends every other process in this jail. Gives the most memory that one of them held, in KiB."""
    peak = 0
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            peak = max(peak, os.wait4(-1, 0)[2].ru_maxrss)
    return peak


def send(channel: socket, frame: bytes) -> None:
    channel.sendall(len(frame).to_bytes(4, "big") + frame)


def receive(channel: socket, most: int = 2**32) -> bytes:
    """Each side waits for the other's frame before it sends the next, so a read never goes past one."""
    data = channel.recv(FIRST_READ)
    if len(data) < 4:
        data += read(channel, 4 - len(data))
    size = int.from_bytes(data[:4], "big")
    if size > most:
        raise OverflowError
    return data[4 : size + 4] + read(channel, size + 4 - len(data))


def read(channel: socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        more = channel.recv(size - len(data), MSG_WAITALL)
        if not more:
            raise ConnectionError
        data += more
    return data
