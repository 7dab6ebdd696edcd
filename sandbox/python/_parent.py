"""The warm parent. It imports installed packages once, and forks a child for each connection from the kernel.

It never runs a file of a plugin, and reads nothing of a scope: only a child reads what its connection carries.
It reports to the kernel in lines of words, which docs/protocol.md lists.
"""

import gc
import json
import mmap
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

from _boot import INPUT_FD, JOURNAL_BYTES, JOURNAL_FD, OUTPUT_FD
from _walls import (
    CLONE_NEWNS,
    CLONE_NEWPID,
    PARENT_ONLY,
    WORKSPACE,
    FileBackedMap,
    call,
    mount_memory,
    raise_walls,
    replace_tmp,
)
from glovebox_route import HOST, PORT, explain_offline, route_sockets

HOST_PROC = f"{PARENT_ONLY}/proc"
DOOR = f"{PARENT_ONLY}/door"
PARENT_TMP_BYTES = 16 << 20
#: Node's IPC channel to the kernel. No child keeps it.
ROUTE_FD = 6


def report(*words: object) -> None:
    os.write(OUTPUT_FD, f"{' '.join(map(str, words))}\n".encode())


def host_pid() -> str:
    return os.readlink(f"{HOST_PROC}/self")


def read_number(fd: int) -> int:
    """0 if the kernel has hung up."""
    return int.from_bytes(read_exactly(fd, 4), "big")


def read_exactly(fd: int, count: int) -> bytes:
    data = b""
    with suppress(ConnectionError):
        while len(data) < count and (more := os.read(fd, count - len(data))):
            data += more
    return data


def go_on_in_child() -> None:
    if os.fork():
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]) & 0xFF)


def enter_own_namespaces() -> None:
    """After each fork it must return to its own process namespace, which Linux allows only if it made that one."""
    call("unshare", CLONE_NEWNS | CLONE_NEWPID)
    go_on_in_child()
    outer = host_pid()
    # Every child is process 1, so the parent must not be: libraries notice a fork by a change of pid, and then reseed.
    go_on_in_child()
    report("started", host_pid(), outer)


def shareable() -> set[str]:
    """What children would have in common if an import left it behind: descriptors, and memory that is shared."""
    with open("/proc/self/smaps") as file:
        flags = [line.split() for line in file if line.startswith("VmFlags:")]
    return {*os.listdir("/proc/self/fd"), *("memory" for each in flags if "sh" in each)}


def warm_up(modules: list[str]) -> None:
    mmap.mmap = FileBackedMap  # type: ignore[misc]
    before = shareable()
    for name in modules:
        # The child that needs it will fail in the same way, and can say so.
        with suppress(BaseException):
            __import__(name)
    gc.collect()
    # A thread would be missing from every child.
    if shareable() != before or threading.active_count() > 1:
        report("shares")
        os._exit(0)
    # A collection writes to every object that it visits, and so would copy the pages that children share.
    gc.freeze()


def fork_children(settings: dict[str, Any]) -> str | None:
    """Returns only in a child, behind its walls. Gives the child's workspace, if it has one."""
    enter_own_namespaces()
    kept = os.listdir("/tmp")
    replace_tmp(PARENT_TMP_BYTES, kept)
    mount_memory(DOOR, 4096)
    warm_up(settings["imports"])

    own_namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)
    door = socket.socket(socket.AF_UNIX)
    door.bind(f"{DOOR}/socket")
    door.listen(4096)
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    numbers: dict[int, int] = {}
    report("ready")
    while True:
        ready = select.select([INPUT_FD, ROUTE_FD, woken, door.fileno()], [], [])[0]
        if INPUT_FD in ready:
            os._exit(0)
        # The kernel's Node acknowledges each listener.
        if ROUTE_FD in ready and not os.read(ROUTE_FD, 65536):
            os._exit(0)
        if woken in ready:
            os.read(woken, 4096)
            while numbers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                report("ended", numbers.pop(ended[0], 0), os.waitstatus_to_exitcode(ended[1]))
        if door.fileno() not in ready:
            continue
        connection = door.accept()[0].detach()
        number = read_number(connection)
        try:
            call("unshare", CLONE_NEWPID)
            pid = os.fork()
        except OSError as error:
            report("failed", number, ascii(str(error)))
            pid = -1
        if pid == 0:
            door.detach()
            return become_child(connection, number, kept, bool(settings["imports"]))
        call("setns", own_namespace, CLONE_NEWPID)
        if pid > 0:
            numbers[pid] = number
        os.close(connection)


def become_child(connection: int, number: int, kept: list[str], has_imports: bool) -> str | None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Or a signal to its process group would reach its parent and its siblings.
    os.setsid()
    pid = host_pid()
    try:
        order = json.loads(read_exactly(connection, read_number(connection)))
        raise_walls(order, kept)
        if order["hasRoute"]:
            hand_over(number)
        else:
            explain_offline()
        # One file with no name, in the child's own /tmp: the journal, and after it what the child prints.
        journal = os.open("/tmp", os.O_TMPFILE | os.O_RDWR, 0o600)
        os.ftruncate(journal, JOURNAL_BYTES)
        printed = os.open(f"/proc/self/fd/{journal}", os.O_WRONLY | os.O_APPEND)
        for fd, source in ((0, os.open(os.devnull, os.O_RDONLY)), (1, printed), (2, printed), (JOURNAL_FD, journal)):
            os.dup2(source, fd)
    except BaseException as error:
        report("failed", number, ascii(str(error)))
        os._exit(1)
    report("walled", number, pid)
    os.dup2(connection, INPUT_FD)
    os.dup2(connection, OUTPUT_FD)
    os.closerange(JOURNAL_FD + 1, os.sysconf("SC_OPEN_MAX"))
    if has_imports:
        reseed()
    return WORKSPACE if any(folder["to"] == WORKSPACE for folder in order["mounts"]) else None


def hand_over(number: int) -> None:
    """Gives the kernel a socket that listens on this child's loopback, and leads its clients there."""
    message = json.dumps({"cmd": "NODE_HANDLE", "type": "net.Native", "msg": number})
    with socket.create_server((HOST, PORT)) as listener, socket.socket(fileno=os.dup(ROUTE_FD)) as channel:
        socket.send_fds(channel, [f"{message}\n".encode()], [listener.fileno()])
    route_sockets()


def reseed() -> None:
    """For what an import may have seeded. The standard `random` does this by itself after a fork."""
    if ssl := sys.modules.get("_ssl"):
        ssl.RAND_add(os.urandom(32), 32)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.seed()
    if multiprocessing := sys.modules.get("multiprocessing"):
        multiprocessing.current_process().authkey = os.urandom(32)
