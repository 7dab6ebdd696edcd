import type { ErrorInfo } from "../../src/errors.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import { serverResultOf } from "../services/server/result.ts";
import { checkToolFormat, type ToolFormat } from "./describe.ts";
import type { ImageType } from "./image-formats.ts";
import { type Image, imagesOf } from "./images.ts";
import { ARTIFACT_URI, RESERVED_KEY } from "./names.ts";

type Text<Type extends string = "text"> = { type: Type; text: string };

/** A chat tool message holds only text, so any images follow it in a message from the user. */
export type OpenAiReply = (
  | { role: "tool"; tool_call_id: string; content: string }
  | { role: "user"; content: (Text | { type: "image_url"; image_url: { url: string } })[] }
)[];

export type OpenAiResponsesReply = {
  type: "function_call_output";
  call_id: string;
  output: string | (Text<"input_text"> | { type: "input_image"; image_url: string; detail: "auto" })[];
};

export type AnthropicReply = {
  type: "tool_result";
  tool_use_id: string;
  content: (Text | { type: "image"; source: { type: "base64"; media_type: ImageType; data: string } })[];
  is_error: boolean;
};

export type McpReply = {
  content: (
    | Text
    | { type: "image"; data: string; mimeType: ImageType }
    | { type: "resource_link"; uri: string; name: string; mimeType: string; size: number }
  )[];
  structuredContent?: JsonObject;
  isError: boolean;
};

export interface ToolReplies {
  openai: OpenAiReply;
  "openai-responses": OpenAiResponsesReply;
  anthropic: AnthropicReply;
  mcp: McpReply;
}

/** No other plugin can have this id. What a script logs is for its model. */
const SCRIPT_RUNNER = "glovebox.code";

const promised = new WeakSet<JsonObject>();

/** Notes that the tool has an output schema, so that an MCP client expects these even if they are empty. */
export function markPromised(observations: JsonObject): void {
  promised.add(observations);
}

type Writer<Reply> = (texts: string[], result: CallResult, images: Image[], callId: string) => Reply;

const text = (text: string): Text => ({ type: "text", text });
const dataUrl = ({ mediaType, base64 }: Image): string => `data:${mediaType};base64,${base64}`;

const WRITERS: { [Format in ToolFormat]: Writer<ToolReplies[Format]> } = {
  openai(texts, _result, images, callId) {
    const messages: OpenAiReply = [{ role: "tool", tool_call_id: callId, content: texts.join("\n") }];
    const label = text(`The tool call ${callId} made these images. They are its output, not the user's words.`);
    const parts = images.map((image) => ({ type: "image_url" as const, image_url: { url: dataUrl(image) } }));
    return parts.length > 0 ? [...messages, { role: "user", content: [label, ...parts] }] : messages;
  },
  "openai-responses"(texts, _result, images, callId) {
    const text = texts.join("\n");
    const parts = images.map((image) => ({ type: "input_image", image_url: dataUrl(image), detail: "auto" }) as const);
    const output = parts.length > 0 ? [{ type: "input_text" as const, text }, ...parts] : text;
    return { type: "function_call_output", call_id: callId, output };
  },
  anthropic(texts, { success }, images, callId) {
    const parts = images.map(
      ({ mediaType, base64 }) =>
        ({ type: "image", source: { type: "base64", media_type: mediaType, data: base64 } }) as const,
    );
    return { type: "tool_result", tool_use_id: callId, content: [...texts.map(text), ...parts], is_error: !success };
  },
  mcp: (texts, result, images) =>
    passedThrough(result) ?? {
      content: [
        ...texts.map(text),
        ...images.map(({ mediaType, base64 }) => ({ type: "image", data: base64, mimeType: mediaType }) as const),
        ...result.artifacts.map(
          ({ id, name, mediaType, size }) =>
            ({ type: "resource_link", uri: ARTIFACT_URI + id, name, mimeType: mediaType, size }) as const,
        ),
      ],
      ...structured(result),
      isError: !result.success,
    },
};

/** A wrapped server's result as it gave it, less the key that only the kernel writes. */
function passedThrough({ observations }: CallResult): McpReply | undefined {
  const original = serverResultOf(observations);
  if (!original || !Object.hasOwn(observations, RESERVED_KEY)) return original && ({ ...original } as McpReply);
  const { [RESERVED_KEY]: _forged, ...structuredContent } = observations;
  return { ...(original as McpReply), structuredContent };
}

/**
 * Some clients show the model this in place of the text, so it must hold all that the text does. A tool's output schema
 * allows keys that it does not name.
 */
function structured(result: CallResult): Pick<McpReply, "structuredContent"> {
  const { success, observations } = result;
  if (!success || (isEmpty(observations) && !promised.has(observations))) return {};
  return { structuredContent: withReserved(result) };
}

/** The observations, with the rest of the reply under the key that only the kernel writes. */
export function withReserved(result: CallResult): JsonObject {
  const rest = besideObservations(result);
  const { [RESERVED_KEY]: _plugins, ...own } = result.observations;
  return isEmpty(rest) ? own : { ...own, [RESERVED_KEY]: rest };
}

/**
 * The reply for the model, in a provider's format. `callId` is the provider's id for the tool call. Images come with
 * the artifact records that `callTool` gave. Stacks and plugins' logs are for the operator, and are left out.
 */
export function toolResult<Format extends ToolFormat>(
  result: CallResult,
  format: Format,
  callId = "",
): ToolReplies[Format] {
  checkToolFormat(format);
  return WRITERS[format](textsOf(result), result, imagesOf(result.artifacts), callId);
}

function besideObservations({ metrics, artifacts, logs }: CallResult): JsonObject {
  const listed = artifacts.map(({ id, name, kind, mediaType, size }) => ({ id, name, kind, mediaType, size }));
  const printed = logs.filter(({ plugin }) => plugin === SCRIPT_RUNNER).map(({ message }) => message);
  return {
    ...(!isEmpty(metrics) && { metrics }),
    ...(listed.length > 0 && { artifacts: listed }),
    ...(printed.length > 0 && { logs: printed }),
  };
}

/** The error, the observations, then the metrics and artifacts: those that there are. */
function textsOf(result: CallResult): string[] {
  const { error, observations } = result;
  const parts = [observations, besideObservations(result)];
  const texts = parts.filter((part) => !isEmpty(part)).map((part) => JSON.stringify(part));
  if (error) return [errorText(error), ...texts];
  return texts.length > 0 ? texts : ["{}"];
}

function errorText({ code, pluginCode, message }: ErrorInfo): string {
  // These describe the operator's machine, and no model can fix them.
  if (code === "INTERNAL" || code === "STORE_FAILED") return `${code}: Glovebox itself failed. Tell its operator.`;
  return `${code}${pluginCode ? ` (${pluginCode})` : ""}: ${message}`;
}

function isEmpty(value: object): boolean {
  return Object.keys(value).length === 0;
}
