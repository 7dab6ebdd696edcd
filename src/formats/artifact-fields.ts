import type { Limits } from "../limits.ts";
import { ARTIFACT_TYPES, type ArtifactType, EVALUATION_RESULT_KIND } from "../values/artifact.ts";
import { describeFault, findJsonFault, isObject, type JsonObject } from "../values/json.ts";
import { utf8Length } from "../values/text.ts";
import { describeValue, suggest } from "./wording.ts";

/** What whoever stores an artifact, plugin or application, may say about it. */
export interface ArtifactFields {
  name: string;
  type: ArtifactType;
  kind: string | null;
  mediaType: string | undefined;
  metadata: JsonObject;
}

export const ARTIFACT_FIELDS = ["name", "type", "kind", "mediaType", "metadata"];

const MAX_NAME_BYTES = 255;
const NOT_IN_NAMES = /[/\\\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]|^\.\.?$|^\s*$|^[A-Za-z]:/u;
const KIND = /^[^\p{Cc}\p{Cs}]{1,128}$/u;
const MEDIA_TYPE = /^[\w.+-]{1,64}\/[\w.+-]{1,128}(; ?[\w-]{1,32}=[\w.+-]{1,64}){0,4}$/;

/** Gives the fields, or a sentence that starts with the name of the one at fault. */
export function readArtifactFields(given: Record<string, unknown>, limits: Limits): ArtifactFields | string {
  const { name, mediaType } = given;
  const type = given.type ?? "other";
  const kind = given.kind ?? null;
  const metadata = given.metadata ?? {};
  if (typeof name !== "string" || utf8Length(name) > MAX_NAME_BYTES || NOT_IN_NAMES.test(name)) {
    return `name must be a plain file name of at most ${MAX_NAME_BYTES} bytes, not ${describeValue(name)}.`;
  }
  if (!ARTIFACT_TYPES.includes(type as ArtifactType)) return `type is unknown. ${suggest(type, ARTIFACT_TYPES)}`;
  if (kind !== null && (typeof kind !== "string" || !KIND.test(kind))) return "kind must be a short name.";
  if (kind === EVALUATION_RESULT_KIND) return `kind cannot be ${kind}: only the kernel writes those.`;
  if (mediaType !== undefined && (typeof mediaType !== "string" || !MEDIA_TYPE.test(mediaType))) {
    return `mediaType must look like "text/csv", not ${describeValue(mediaType)}.`;
  }
  if (!isObject(metadata)) return `metadata must be an object, not ${describeValue(metadata)}.`;
  const fault = findJsonFault(metadata, limits.valueDepth);
  if (fault) return `${describeFault("metadata", fault)}.`;
  const text = JSON.stringify(metadata);
  if (utf8Length(text) > limits.metadataBytes) {
    return `metadata is over ${limits.metadataBytes} bytes (limits.metadataBytes). Put large data in the content.`;
  }
  return { name, type: type as ArtifactType, kind, mediaType, metadata: JSON.parse(text) };
}
