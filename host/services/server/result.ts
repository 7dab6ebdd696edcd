// From a server's answer to a plugin's result.
import { basename } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { readArtifactFields } from "../../../src/formats/artifact-fields.ts";
import { limitExceeded } from "../../../src/limits.ts";
import { isObject, type JsonObject } from "../../../src/values/json.ts";
import { refusedByMark } from "../../authority/confidential.ts";
import type { CallContext } from "../context.ts";
import { Uploads } from "../uploads.ts";

/** MCP's `CallToolResult`. */
export type ServerResult = JsonObject & { content: JsonObject[] };

/** The keys of `_meta` that MCP keeps for itself. */
const PROTOCOL_KEY = /^progressToken$|^[^./]*\.(modelcontextprotocol|mcp)[./]/;

// Kept beside the observations, so that a result stays the plain data that `call` gives.
const originals = new WeakMap<object, ServerResult>();

/** The tool's result as its server gave it, if these observations were made from one. */
export function serverResultOf(observations: JsonObject): ServerResult | undefined {
  return originals.get(observations);
}

export async function adapt(response: unknown, call: CallContext): Promise<JsonObject> {
  const { result, error } = response as JsonObject;
  if (isObject(error)) {
    const message = [String(error.message || "It failed."), ...markNotes(call)].join("\n");
    return { error: { code: String(error.code), message } };
  }
  const { content = [], structuredContent, isError, _meta } = Object(result);
  if (!isObject(result) || !Array.isArray(content) || !content.every(isObject)) {
    throw new GloveboxError("INVALID_RESULT", "The server's result is not valid MCP: it needs a list of content.");
  }
  const blocks = [
    ...(content as JsonObject[]),
    ...(isError === true ? markNotes(call).map((text) => ({ type: "text", text })) : []),
  ];
  const text = blocks.flatMap((block) => (block.type === "text" ? [String(block.text)] : [])).join("\n");
  const links = blocks.filter(({ type }) => type === "resource_link");
  const structured = isObject(structuredContent) ? (structuredContent as JsonObject) : undefined;
  // MCP has the text repeat what is structured, for clients that read only text.
  const observations = structured ?? { ...(text !== "" && !isError && { text }), ...(links.length > 0 && { links }) };
  // Any other field would speak to the client in Glovebox's name: `inputRequests` has it ask its user or its model.
  originals.set(observations, {
    content: blocks,
    ...(structured && { structuredContent: structured }),
    ...(typeof isError === "boolean" && { isError }),
    ...(isObject(_meta) && {
      _meta: Object.fromEntries(Object.entries(_meta as JsonObject).filter(([key]) => !PROTOCOL_KEY.test(key))),
    }),
  });
  const artifacts = await storeFiles(blocks, call);
  return { observations, artifacts, ...(isError === true && { error: text || "The tool failed." }) };
}

/** A server knows only that a write or a request failed, so the kernel adds what may be the cause. */
function markNotes({ plugin, scope }: CallContext): string[] {
  const mark = plugin.authority.markOn(scope);
  return mark ? [refusedByMark(plugin.manifest.id, "write files or use the network", mark).message] : [];
}

/** Images, sounds and embedded files. */
async function storeFiles(blocks: JsonObject[], call: CallContext): Promise<JsonObject[]> {
  const { limits } = call.environment;
  const files = blocks.filter(({ type }) => type === "image" || type === "audio" || type === "resource");
  if (files.length > limits.artifactsPerResult) {
    throw limitExceeded(`The result has ${files.length} files`, limits, "artifactsPerResult");
  }
  const isValid = (fields: JsonObject) => typeof readArtifactFields(fields, limits) !== "string";
  const described: { name: string; mediaType: string }[] = [];
  for (const [index, { type, resource, ...block }] of files.entries()) {
    const { uri, mimeType, data, blob = data, text } = type === "resource" ? Object(resource) : block;
    const mediaType = mimeType && isValid({ name: "file", mediaType: mimeType }) ? mimeType : undefined;
    const own = typeof uri === "string" ? basename(uri) : "";
    const ending = /^(?:image|audio)\/(\w{1,8})\b/.exec(mediaType)?.[1];
    const isFree = isValid({ name: own }) && !/^\d+-/.test(own) && !described.some(({ name }) => name === own);
    described.push({ name: isFree ? own : `${index + 1}-${type}${ending ? `.${ending}` : ""}`, mediaType });
    const uploads = call.state(Uploads);
    await uploads.write(
      index,
      typeof blob === "string" ? Buffer.from(blob, "base64") : Buffer.from(String(text ?? "")),
    );
    await uploads.finish(index);
  }
  return described;
}
