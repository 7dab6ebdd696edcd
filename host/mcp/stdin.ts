// The SDK's stdio transport drops a line that is no valid message, and the client would wait for ever for its reply.
// So the lines are read here, and the transport only writes.
import { PassThrough, type Readable, type Writable } from "node:stream";
import { deserializeMessage, INVALID_REQUEST, type JSONRPCMessage, PARSE_ERROR } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { formatBytes } from "../../src/limits.ts";
import { MAX_REQUEST_BYTES } from "./messages.ts";

const NEWLINE = 0x0a;

export class AnsweringTransport extends StdioServerTransport {
  readonly #input: Readable;
  #parts: Buffer[] = [];
  #length = 0;

  constructor(input: Readable, output: Writable) {
    super(new PassThrough(), output);
    this.#input = input;
  }

  override async start(): Promise<void> {
    await super.start();
    const close = () => void this.close();
    this.#input.on("data", this.#read).on("end", close).on("close", close);
    this.#input.on("error", (error) => this.onerror?.(error));
  }

  override close(): Promise<void> {
    this.#input.off("data", this.#read).pause();
    return super.close();
  }

  readonly #read = (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      this.#parts.push(chunk.subarray(start, end));
      this.#length += end - start;
      start = end;
      if (this.#length > MAX_REQUEST_BYTES) {
        this.onerror?.(new Error(`A request is over the limit of ${formatBytes(MAX_REQUEST_BYTES)}.`));
        return void this.close();
      }
      if (chunk[end - 1] !== NEWLINE) return;
      const line = Buffer.concat(this.#parts).toString();
      this.#parts = [];
      this.#length = 0;
      if (line.trim() !== "") this.#receive(line);
    }
  };

  #receive(line: string): void {
    let message: JSONRPCMessage;
    try {
      message = deserializeMessage(line);
    } catch (thrown) {
      if (!(thrown instanceof SyntaxError)) this.onerror?.(thrown as Error);
      const reply = replyTo(line, thrown);
      // It fails only when the client has gone.
      if (reply) this.send(reply as JSONRPCMessage).catch(() => {});
      return;
    }
    this.onmessage?.(message);
  }
}

function replyTo(line: string, thrown: unknown): object | undefined {
  const error = (id: unknown, code: number, message: string) => ({ jsonrpc: "2.0", id, error: { code, message } });
  if (thrown instanceof SyntaxError) return error(null, PARSE_ERROR, "That line is not JSON.");
  const message = Object(JSON.parse(line));
  // JSON-RPC never answers a notification or a response.
  if ("method" in message ? !("id" in message) : "result" in message || "error" in message) return undefined;
  const id = typeof message.id === "string" || typeof message.id === "number" ? message.id : null;
  const form = 'Send one object with jsonrpc: "2.0", an id, a method, and params as an object or left out.';
  return error(id, INVALID_REQUEST, `That is not a valid request. ${form}`);
}
