"""The artifacts that a call can read."""

import json
from typing import Any

from ._call import Call, Mode
from ._streams import Body, Stream, download, join, stream_of
from ._values import JsonObject, Record


class ArtifactRecord(Record):
    """What is known about an artifact. The kernel computes every id, hash, link and visibility in it."""

    id: str
    name: str
    #: Equal to a member of `ArtifactType`.
    artifact_type: str
    type: str
    kind: str | None
    media_type: str
    visibility: str
    sha256: str
    size: int
    metadata: JsonObject
    #: Ids.
    parents: list[str]
    #: `None` for an artifact that the application stored.
    producer: JsonObject | None

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__("type" if name == "artifact_type" else name)


class Artifact(ArtifactRecord, Body[Mode]):
    """An artifact's record and its content. Content is checked against its hash as it is read."""

    def stream(self) -> Stream:
        """For content of any size."""
        return stream_of(self._call, lambda: self._call.ask("artifact.open", {"id": self.id, "whole": False}))

    async def _whole(self) -> bytes:
        return await join(download(self._call, await self._call.ask("artifact.open", {"id": self.id, "whole": True})))


def artifact_of(call: Call, record: JsonObject) -> Artifact[Any]:
    artifact: Artifact[Any] = Artifact._read(record)
    artifact._call = call
    return artifact


async def list_artifacts(call: Call) -> list[ArtifactRecord]:
    """A long list comes as a stream, with a page to a line."""
    offered, data = await call.request("artifact.list", {})
    pages = (data or await join(download(call, offered))).splitlines()
    return [ArtifactRecord._read(record) for page in pages for record in json.loads(page)]
