"""Leads Python's TCP sockets to the gateway, whichever client opens them. It is a convenience, and no wall.

src/protocol/route.ts says what the gateway answers.
"""

from __future__ import annotations

import _socket
import errno
import functools
import socket
from typing import Any

HOST, PORT = "127.0.0.1", 28417
_getaddrinfo = socket.getaddrinfo
OFFLINE = "This jail is offline: a plugin must declare network_access and the host, and be granted them."
NO_WAY_OUT = (errno.ECONNREFUSED, errno.ENETUNREACH, socket.EAI_AGAIN, socket.EAI_NONAME)


class NetworkRefusedError(PermissionError, ConnectionRefusedError):
    """No grant covers the host. Code that waits for a server of its own expects a refused connection."""


def ask(path: str) -> str:
    with socket.socket() as gateway:
        gateway.settimeout(None)
        _socket.socket.connect(gateway, (HOST, PORT))
        gateway.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        head, _, body = b"".join(iter(lambda: gateway.recv(4096), b"")).decode().partition("\r\n\r\n")
    if not head.startswith("HTTP/1.1 200"):
        raise NetworkRefusedError(errno.EACCES, " ".join(body.split()))
    return body


def checked_target(host: str, port: int) -> str:
    target = f"[{host}]:{port}" if ":" in host else f"{host.encode('idna').decode()}:{port}"
    ask(f"/reach/{target}")
    return target


def is_loopback(host: str) -> bool:
    return host in ("", "localhost", "glovebox", "0.0.0.0", "::", "::1") or host.startswith(("127.", "::ffff:127."))


def text_of(host: str | bytes) -> str:
    return host.decode() if isinstance(host, bytes) else host


def getaddrinfo(host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
    """No name is looked up in a jail. A granted one stands for its own address, and so reaches `connect`."""
    name = text_of(host or "")
    is_name = ":" not in name and name.strip("0123456789.") != ""
    is_client = port and type in (0, socket.SOCK_STREAM) and not flags & (socket.AI_PASSIVE | socket.AI_NUMERICHOST)
    if not is_name or not is_client or family == socket.AF_INET6:
        return _getaddrinfo(host, port, family, type, proto, flags)
    number = int(_getaddrinfo(HOST, port, socket.AF_INET, socket.SOCK_STREAM)[0][4][1])
    if not is_loopback(name):
        checked_target(name, number)
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (name, number))]


def connect(self: socket.socket, address: Any) -> None:
    if self.family not in (socket.AF_INET, socket.AF_INET6) or self.type != socket.SOCK_STREAM:
        return _socket.socket.connect(self, address)
    host, port = text_of(address[0]), address[1]
    timeout = self.gettimeout()
    # Both connections are on loopback, so neither waits.
    self.settimeout(None)
    try:
        # If no server in this jail has the port, `localhost` means the host's.
        if not is_loopback(host) or _socket.socket.connect_ex(self, address) != 0:
            target = checked_target(host, port)
            _socket.socket.connect(self, (HOST if self.family == socket.AF_INET else f"::ffff:{HOST}", PORT))
            _socket.socket.sendall(self, f"CONNECT {target} HTTP/1.1\r\nglovebox-quiet: 1\r\n\r\n".encode())
    finally:
        self.settimeout(timeout)


def connect_ex(self: socket.socket, address: Any) -> int:
    try:
        connect(self, address)
    except OSError as error:
        return error.errno or errno.ETIMEDOUT
    return 0


@functools.lru_cache(maxsize=1)
def authority() -> str:
    return ask("/authority")


def trusting(wrap: Any) -> Any:
    """Even a client that brings its own authorities meets only the gateway, which verifies the real server."""

    @functools.wraps(wrap)
    def wrapper(context: Any, *args: Any, **options: Any) -> Any:
        context.load_verify_locations(cadata=authority())
        return wrap(context, *args, **options)

    return wrapper


def route_sockets() -> None:
    changes = [(socket, getaddrinfo), (socket.socket, connect), (socket.socket, connect_ex)]
    for owner, function in changes:
        setattr(owner, function.__name__, function)
    try:
        from ssl import SSLContext
    except ImportError:
        return
    for name in ("wrap_socket", "wrap_bio"):
        setattr(SSLContext, name, trusting(getattr(SSLContext, name)))


def explain_offline() -> None:
    """In a jail with no route, the same errors are raised, with the host and the cause."""

    def explained(function: Any, place: int) -> Any:
        @functools.wraps(function)
        def wrapper(*args: Any, **options: Any) -> Any:
            try:
                return function(*args, **options)
            except OSError as error:
                target = args[place] if len(args) > place else options.get("host")
                is_path = place == 1 and not isinstance(target, tuple)
                if error.errno in NO_WAY_OUT and not is_path:
                    error.strerror = f"{error.strerror}: {target}. {OFFLINE}"
                    error.args = (error.errno, error.strerror)
                raise

        return wrapper

    for owner, name, place in ((socket, "getaddrinfo", 0), (socket.socket, "connect", 1)):
        setattr(owner, name, explained(getattr(owner, name), place))
