import { isUtf8 } from "node:buffer";
import {
  type ListResourcesResult,
  ProtocolError,
  ProtocolErrorCode,
  type ReadResourceResult,
  ResourceNotFoundError,
} from "@modelcontextprotocol/server";
import { errorInfo } from "../../src/errors.ts";
import { formatBytes } from "../../src/limits.ts";
import { ARTIFACT_URI } from "../kernel/index.ts";
import { MAX_MESSAGE_BYTES, pageOf, sizeOf } from "./messages.ts";
import type { Session } from "./session.ts";

export const ARTIFACT_TEMPLATE = {
  uriTemplate: `${ARTIFACT_URI}{id}`,
  name: "artifact",
  description: "A file that a tool made or was given in this session.",
};

/** What still fits in a message as base64. */
const MAX_RESOURCE_BYTES = MAX_MESSAGE_BYTES * 0.75;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml|toml|javascript|sql|x-ndjson)\b/;

export async function listResources({ kernel, who }: Session, cursor?: string): Promise<ListResourcesResult> {
  const resources = (await kernel.artifacts.list(who)).map(({ id, name, kind, mediaType, size }) => ({
    ...{ uri: ARTIFACT_URI + id, name, mimeType: mediaType, size },
    description: `An artifact${kind ? ` of kind ${kind}` : ""}. Pass it to a tool as ${id}.`,
  }));
  const { page, ...next } = pageOf(resources, cursor);
  return { resources: page, ...next };
}

export async function readResource({ kernel, who }: Session, uri: string): Promise<ReadResourceResult> {
  const id = uri.startsWith(ARTIFACT_URI) ? uri.slice(ARTIFACT_URI.length) : "";
  const { mediaType: mimeType, size } = await kernel.artifacts.get(id, who).catch((error) => {
    throw errorInfo(error).code === "ARTIFACT_NOT_FOUND" ? new ResourceNotFoundError(uri) : error;
  });
  if (size > MAX_RESOURCE_BYTES) {
    throw new ProtocolError(
      ProtocolErrorCode.InvalidParams,
      `This artifact is ${formatBytes(size)}, and a message holds ${formatBytes(MAX_RESOURCE_BYTES)}. ` +
        `Pass it to a tool by its id, or save it with: glovebox artifacts get ${id} -o FILE`,
    );
  }
  const bytes = Buffer.from(await kernel.artifacts.read(id, who));
  const text = TEXT_TYPE.test(mimeType) && isUtf8(bytes) ? bytes.toString() : undefined;
  const isText = text !== undefined && sizeOf(text) <= MAX_MESSAGE_BYTES;
  return { contents: [isText ? { uri, mimeType, text } : { uri, mimeType, blob: bytes.toString("base64") }] };
}
