"""The walls that a child raises around itself, inside its parent's jail, before it reads any of a plugin's code.

The parent has two capabilities, and only over its own jail. Every failure here raises, and so ends the child.
"""

import ctypes
import fcntl
import mmap
import os
import socket
import struct
from typing import Any

CLONE_THREAD, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET = 0x10000, 0x20000, 0x20000000, 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_REMOUNT, MS_BIND, MS_REC = 1, 2, 4, 8, 32, 0x1000, 0x4000
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
CAPABILITY_VERSION_3 = 0x20080522
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

#: What only the parent may see: the host's /proc, every scope's workspace, and the socket that the kernel calls.
PARENT_ONLY = "/glovebox/parent"
WORKSPACE = "/glovebox/workspace"

_libc = ctypes.CDLL(None, use_errno=True)
# Looked up once, since a child would pay for it every time.
_FUNCTIONS = {name: getattr(_libc, name) for name in ("unshare", "setns", "mount", "capset", "prctl")}


def call(name: str, *args: object) -> None:
    if _FUNCTIONS[name](*args) != 0:
        errno = ctypes.get_errno()
        raise OSError(errno, f"{name}{args}: {os.strerror(errno)}")


def mount(source: str, target: str, flags: int, kind: bytes | None = None, options: bytes | None = None) -> None:
    call("mount", os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options)


def mount_memory(target: str, size: int) -> None:
    # A file costs Linux about 1 KiB that `size` does not count.
    mount("tmpfs", target, MS_NOSUID | MS_NODEV, b"tmpfs", b"size=%d,nr_inodes=%d" % (size, size // 16384 + 1024))


def replace_tmp(size: int, kept: list[str]) -> None:
    """Gives /tmp and /dev/shm one new, empty file system. `kept` names the folders of an environment in /tmp."""
    folders = {name: os.open(f"/tmp/{name}", os.O_PATH) for name in kept}
    mount_memory("/tmp", size)
    mount("/tmp", "/dev/shm", MS_BIND)
    for name, fd in folders.items():
        os.mkdir(f"/tmp/{name}")
        mount(f"/proc/self/fd/{fd}", f"/tmp/{name}", MS_BIND | MS_REC)
        os.close(fd)
    os.chdir("/tmp")


def add_filter(program: bytes) -> None:
    header = struct.pack("HP", len(program) // 8, ctypes.cast(ctypes.c_char_p(program), ctypes.c_void_p).value)
    call("prctl", PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), header)


class FileBackedMap(mmap.mmap):
    """Takes the place of `mmap.mmap`. The filter refuses shared memory that is in no file, so this gives it one."""

    def __new__(cls, fileno: int, length: int, *args: Any, **options: Any) -> "FileBackedMap":
        flags = args[0] if args else options.get("flags", mmap.MAP_SHARED)
        if fileno != -1 or length <= 0 or not flags & mmap.MAP_SHARED:
            return super().__new__(cls, fileno, length, *args, **options)
        with open(os.open("/tmp", os.O_TMPFILE | os.O_RDWR, 0o600), "r+b", 0) as file:
            file.truncate(length)
            options.pop("flags", None)
            return super().__new__(cls, file.fileno(), length, flags & ~mmap.MAP_ANONYMOUS, *args[1:], **options)


def raise_walls(order: dict[str, Any], kept: list[str]) -> None:
    """The caller is already process 1 of a new namespace, so it can name no other process."""
    # With CLONE_THREAD this fails if there is a second thread, which would keep its capabilities.
    call("unshare", CLONE_THREAD | CLONE_NEWNS | CLONE_NEWNET)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    for folder in order["mounts"]:
        mount(folder["from"], folder["to"], MS_BIND)
        if not folder["isWritable"]:
            # Linux refuses to drop a flag that the host's mount has.
            flags = os.statvfs(folder["to"]).f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)
            mount("", folder["to"], MS_REMOUNT | MS_BIND | MS_RDONLY | flags)
    replace_tmp(order["temporaryBytes"], kept)
    mount("proc", "/proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, b"proc")
    mount("tmpfs", PARENT_ONLY, MS_RDONLY, b"tmpfs")
    # The jail allows no new user namespace and no privilege from a program, so nothing can bring these back.
    call("capset", struct.pack("Ii", CAPABILITY_VERSION_3, 0), bytes(24))
    add_filter(bytes.fromhex(order["filter"]))
