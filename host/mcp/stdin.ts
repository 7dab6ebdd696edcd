// The SDK's stdio transport drops a line that is no valid message, and the client would wait for ever for its reply.
import { Transform } from "node:stream";
import { deserializeMessage, INVALID_REQUEST, PARSE_ERROR } from "@modelcontextprotocol/server";
import { MAX_REQUEST_BYTES } from "./messages.ts";

const NEWLINE = 0x0a;

/** Passes all its input on, and gives `reply` the error for each line that the transport will drop. */
export function answeringInvalid(reply: (error: object) => void): Transform {
  let parts: Buffer[] = [];
  let length = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        const error = errorFor(Buffer.concat([...parts, chunk.subarray(start, end)]).toString());
        if (error) reply(error);
        [parts, length, start] = [[], 0, end + 1];
      }
      length += chunk.length - start;
      // Past this the transport hangs up.
      if (length <= MAX_REQUEST_BYTES) parts.push(chunk.subarray(start));
      done(null, chunk);
    },
  });
}

function errorFor(line: string): object | undefined {
  const error = (id: unknown, code: number, message: string) => ({ jsonrpc: "2.0", id, error: { code, message } });
  try {
    if (line.trim() !== "") deserializeMessage(line);
    return undefined;
  } catch (thrown) {
    if (thrown instanceof SyntaxError) return error(null, PARSE_ERROR, "That line is not JSON.");
  }
  const message = Object(JSON.parse(line));
  // JSON-RPC never answers a notification or a response.
  if ("method" in message ? !("id" in message) : "result" in message || "error" in message) return undefined;
  const id = typeof message.id === "string" || typeof message.id === "number" ? message.id : null;
  const form = 'Send one object with jsonrpc: "2.0", an id, a method, and params as an object or left out.';
  return error(id, INVALID_REQUEST, `That is not a valid request. ${form}`);
}
