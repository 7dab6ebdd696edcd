// JSON-RPC with a server, over its standard input and output. The official client would believe too much of that
// output: it parses lines of any size and depth on the application's thread.
import { errorInfo } from "../../../src/errors.ts";
import { type Limits, limitExceeded, MiB } from "../../../src/limits.ts";
import type { Failure } from "../../../src/protocol/payloads.ts";
import { isObject, type JsonObject } from "../../../src/values/json.ts";
import type { Scope } from "../../../src/values/scope.ts";
import type { Confined } from "../../jail/index.ts";
import { readJson } from "../json.ts";
import { LineReader } from "./lines.ts";

/** A server that has left this much unread gets no more calls, and no answers. */
const CONGESTED_BYTES = 4 * MiB;
const METHOD_NOT_FOUND = { code: -32601, message: "Glovebox offers only ping and roots/list." };
const MAX_ID_LENGTH = 256;

/** A response and its text, or why it could not be read. */
export type Response = { message: JsonObject; text: string } | { refusal: Failure };

export interface PeerListener {
  /** Undefined for a method that is not offered. */
  answer(method: string): JsonObject | undefined;
  notified(method: string, params: JsonObject): void;
  /** A line that is no message. Servers print banners, and clients pass over them. */
  printed(text: string): void;
  caughtUp(): void;
  broke(reason: string): void;
}

export class Peer {
  readonly #confined: Confined;
  readonly #listener: PeerListener;
  readonly #reader: LineReader;
  readonly #awaited = new Map<unknown, (response: Response) => void>();
  #lastId = 0;
  #isClosed = false;

  constructor(confined: Confined, limits: Limits, scope: Scope, listener: PeerListener) {
    this.#confined = confined;
    this.#listener = listener;
    this.#reader = new LineReader(confined.output, limits.valueBytes, {
      line: (text) => this.#onLine(text, limits, scope),
      overlong: (ends) => {
        if (ends === undefined) listener.broke("it printed a line without end");
        else this.#refuse(ends, limitExceeded("The result is too large", limits, "valueBytes"));
      },
      caughtUp: () => this.#isClosed || listener.caughtUp(),
    });
  }

  get bytesRead(): number {
    return this.#reader.bytesRead;
  }

  get congested(): boolean {
    return this.#confined.input.writableLength > CONGESTED_BYTES;
  }

  /** `params` is JSON text. Returns the request's id. */
  request(method: string, params: string, onResponse: (response: Response) => void): number {
    const id = ++this.#lastId;
    this.#awaited.set(id, onResponse);
    this.#write(`{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}`);
    return id;
  }

  notify(method: string, params: JsonObject = {}): void {
    this.#write(JSON.stringify({ jsonrpc: "2.0", method, params }));
  }

  /** Its response will be passed over. */
  cancel(requestId: number): void {
    this.#awaited.delete(requestId);
    this.notify("notifications/cancelled", { requestId });
  }

  close(): void {
    this.#isClosed = true;
    this.#awaited.clear();
  }

  #write(line: string): void {
    if (this.#confined.input.writable) this.#confined.input.write(`${line}\n`);
  }

  #onLine(line: string, limits: Limits, scope: Scope): void | Promise<void> {
    const text = line.trim();
    if (this.#isClosed || text === "") return;
    if (!text.startsWith("{")) return this.#listener.printed(text);
    const unreadable = (error: unknown) => {
      if (this.#isClosed) return;
      if (text.includes('"jsonrpc"')) this.#refuse(text, error);
      else this.#listener.printed(text);
    };
    let message: unknown;
    try {
      message = readJson(text, { subject: "result", limits, scope });
    } catch (error) {
      return unreadable(error);
    }
    if (message instanceof Promise) return message.then((read) => this.#receive(read, text), unreadable);
    this.#receive(message as JsonObject, text);
  }

  #receive(message: JsonObject, text: string): void {
    const { id, method, params } = message;
    if (this.#isClosed) return;
    if (message.jsonrpc !== "2.0") this.#listener.printed(text);
    else if (typeof method !== "string") this.#settle(id, { message, text });
    else if (id === undefined) this.#listener.notified(method, isObject(params) ? (params as JsonObject) : {});
    else if (!this.congested && (typeof id === "number" || (typeof id === "string" && id.length <= MAX_ID_LENGTH))) {
      const result = this.#listener.answer(method);
      this.#write(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: METHOD_NOT_FOUND }) }));
    }
  }

  /** Every SDK writes the id first or last, so a line that cannot be parsed costs only its own call. */
  #refuse(text: string, error: unknown): void {
    const last = /"id": ?(\d+)(?:, ?"jsonrpc": ?"2.0")?}\s*$/.exec(text.slice(-64));
    const id = (/^{(?:"jsonrpc": ?"2.0", ?)?"id": ?(\d+)/.exec(text.slice(0, 64)) ?? last)?.[1];
    if (!this.#isClosed) this.#settle(Number(id), { refusal: errorInfo(error) as Failure });
  }

  #settle(id: unknown, response: Response): void {
    const onResponse = this.#awaited.get(id);
    this.#awaited.delete(id);
    onResponse?.(response);
  }
}
