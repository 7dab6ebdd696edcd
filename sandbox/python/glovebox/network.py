"""`context.fetch`. The kernel makes each request, if the plugin may. Redirects are followed from here."""

from collections.abc import AsyncIterator, Mapping
from itertools import count
from string import punctuation
from typing import Any, Literal
from urllib.parse import quote, urldefrag, urljoin, urlsplit

from ._call import Answer, Call, Mode
from ._streams import CONTENT_IS, Body, Content, Stream, chunks_of, is_content, join
from ._values import JsonObject
from .errors import FetchError, GloveboxError

Redirect = Literal["follow", "manual", "error"]

_MAX_REDIRECTS = 20


def _failed(code: str, message: str) -> FetchError:
    error = FetchError(message)
    error.code = code
    return error


class _Transfer:
    """The plugin's end of one request that the kernel makes."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self._id = None
        self._turns = count(1)

    async def send(self, head: JsonObject, body: Content | None) -> Any:
        self._id = (await self._ask("open", {**head, "hasBody": body is not None, "isShared": False}))[0]
        if body is not None:
            async for chunk in chunks_of(body):
                if not (await self._ask("write", None, chunk))[0]:
                    break
            else:
                await self._ask("write")
        return (await self._ask("response", {"id": self._id}))[0]

    async def chunks(self) -> AsyncIterator[bytes]:
        try:
            while self._id is not None and (chunk := (await self._ask("read"))[1]) is not None:
                yield chunk
            self._id = None
        finally:
            self.close()

    def close(self) -> None:
        if self._id is not None:
            self.call.tell("network.close", {"id": self._id})
        self._id = None

    async def _ask(self, step: str, args: JsonObject | None = None, chunk: bytes | None = None) -> Answer:
        answer = await self.call.request(f"network.{step}", args or {"id": self._id, "turn": next(self._turns)}, chunk)
        if isinstance(answer[0], dict) and "failure" in answer[0]:
            raise _failed(**answer[0]["failure"])
        return answer


class Response(Body[Mode]):
    """Read its body, or `close` it."""

    def __init__(self, transfer: _Transfer, request: JsonObject, head: JsonObject) -> None:
        super().__init__(transfer.call)
        self.status: int = head["status"]
        self.status_text: str = head["statusText"]
        self.ok = 200 <= self.status < 300
        self.url: str = request["url"]
        self.redirected = bool(request["via"])
        #: By names in lower case. The values of a repeated one are joined with commas.
        self.headers: dict[str, str] = {}
        for name, value in head["headers"]:
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self._transfer = transfer
        self._body: bytes | None = None

    def stream(self) -> Stream:
        return Stream(self._transfer.chunks())

    def close(self) -> None:
        self._transfer.close()

    async def _whole(self) -> bytes:
        if self._body is None:
            self._body = await join(self._transfer.chunks())
        return self._body


async def fetch(
    call: Call, url: str, method: str, headers: Mapping[str, str], body: Content | None, redirect: Redirect
) -> Response[Any]:
    if body is not None and not is_content(body):
        raise GloveboxError("INVALID_INPUT", f"A request's body is {CONTENT_IS}. For JSON, use json.dumps().")
    sent = {name.lower(): value for name, value in headers.items()}
    if isinstance(body, str):
        sent.setdefault("content-type", "text/plain;charset=UTF-8")
        body = body.encode("utf-8", "replace")
    if is_whole := isinstance(body, bytes | bytearray):
        sent["content-length"] = str(len(body))
    url, method, via = urldefrag(url).url, method.upper(), list[str]()
    while True:
        transfer = _Transfer(call)
        request = {"url": url, "method": method, "headers": list(sent.items()), "via": via}
        try:
            response: Response[Any] = Response(transfer, request, await transfer.send(request, body))
        except BaseException:
            transfer.close()
            raise
        status, location = response.status, response.headers.get("location")
        if status not in (301, 302, 303, 307, 308) or location is None or redirect == "manual":
            if method == "HEAD" or status in (204, 205, 304):
                transfer.close()
            return response
        transfer.close()

        via = [*via, _origin(url)]
        # Headers arrive byte for byte, and servers write a location in UTF-8.
        url = urldefrag(urljoin(url, quote(location, punctuation, "latin-1"))).url
        if method != "HEAD" if status == 303 else status < 303 and method == "POST":
            method, body = "GET", None
            sent = {name: value for name, value in sent.items() if not name.startswith("content-")}
        if _origin(url) != via[-1]:
            sent = {name: value for name, value in sent.items() if name not in ("authorization", "cookie")}
        for is_so, why in (
            (redirect == "error", 'the request has redirect="error"'),
            (len(via) > _MAX_REDIRECTS, f"there have been {_MAX_REDIRECTS} already"),
            (urlsplit(url).scheme not in ("http", "https"), "it does not lead to an http or https URL"),
            (body is not None and not is_whole, "a streamed body cannot be sent again"),
        ):
            if is_so:
                raise _failed("BAD_REDIRECT", f"A redirect was not followed: {why}.")


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()
