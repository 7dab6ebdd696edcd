import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import { formatBytes, type Limits, limitExceeded, MiB } from "../../src/limits.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { REPLY } from "../../src/protocol/messages.ts";
import { cut } from "../../src/values/text.ts";
import type { Served } from "./call.ts";
import type { Wire } from "./channel.ts";
import type { SentCall } from "./in-flight.ts";

/** How long one process's requests may hold the application's event loop at a time. */
const SLICE_MS = 2;
const REMEMBERED_REFUSALS = 1024;
/** Unanswered requests lie in the application's memory, where no plugin's limit counts them. */
const HELD_VALUES = 16;
const MIN_HELD_BYTES = 64 * MiB;

interface Request {
  sent: SentCall;
  id: number;
  name: string;
  args: string;
  bytes: Uint8Array | null;
  /** There was no room to hold it, so its arguments were dropped. */
  isExcess?: true;
}

const sizeOf = ({ name, args, bytes }: Request) => name.length + args.length + (bytes?.length ?? 0);

/** Serves one process's requests: a bounded number, a slice at a time, and only while it reads its replies. */
export class Requests {
  readonly #channel: Wire;
  readonly #limits: Limits;
  #waiting: Request[] = [];
  #planned = false;
  #heldBytes = 0;
  readonly #maxHeldBytes: number;

  constructor(channel: Wire, limits: Limits) {
    this.#channel = channel;
    this.#limits = limits;
    this.#maxHeldBytes = Math.max(MIN_HELD_BYTES, HELD_VALUES * limits.valueBytes);
  }

  add(request: Request): void {
    const { sent } = request;
    if (request.id !== ++sent.requests) throw new ProtocolError("a request out of order");
    if (++sent.openRequests > this.#limits.openRequests) throw new ProtocolError("too many requests at once");
    if (sent.requests > this.#limits.requestsPerCall) {
      const { code, message } = limitExceeded("The call made too many requests", this.#limits, "requestsPerCall");
      if (!sent.recalled) sent.call.abort({ code, message });
    }
    if (this.#heldBytes + sizeOf(request) > this.#maxHeldBytes) {
      this.#waiting.push({ ...request, name: "", args: "", bytes: null, isExcess: true });
    } else {
      this.#heldBytes += sizeOf(request);
      this.#waiting.push(request);
    }
  }

  serve(): void {
    if (this.#waiting.length === 0 || this.#planned) return;
    const until = performance.now() + SLICE_MS;
    const waiting: Request[] = [];
    for (const request of this.#waiting) {
      if (isLive(request.sent)) waiting.push(request);
      else this.#heldBytes -= sizeOf(request);
    }
    let served = 0;
    while (served < waiting.length && !this.#channel.congested && performance.now() < until) {
      void this.#answer(waiting[served++] as Request);
    }
    this.#waiting = waiting.slice(served);
    // When congested, the pipe's `drain` calls this again.
    if (this.#waiting.length === 0 || this.#channel.congested) return;
    this.#planned = true;
    setImmediate(() => {
      this.#planned = false;
      this.serve();
    });
  }

  async #answer(request: Request): Promise<void> {
    const { sent, id, name, args, bytes } = request;
    let served: Served = {};
    let reply: string;
    try {
      if (request.isExcess) {
        const problem = `The plugin's unanswered requests would hold more than ${formatBytes(this.#maxHeldBytes)}`;
        throw new GloveboxError("LIMIT_EXCEEDED", `${problem}. Wait for some before making more.`);
      }
      served = await sent.call.handler.request(name, args, bytes);
      reply = served.json ? `{"value":${served.json}}` : JSON.stringify({ value: served.value });
    } catch (thrown) {
      reply = JSON.stringify({ error: this.#refuse(sent, id, thrown) });
    }
    sent.openRequests--;
    this.#heldBytes -= sizeOf(request);
    if (isLive(sent)) this.#channel.send([REPLY, sent.id, id, reply, served.bytes ?? null]);
  }

  #refuse(sent: SentCall, id: number, thrown: unknown): ErrorInfo {
    // The host's own errors may name its paths.
    const isForPlugins =
      thrown instanceof GloveboxError && thrown.code !== "INTERNAL" && thrown.code !== "STORE_FAILED";
    const refusal: ErrorInfo =
      thrown instanceof GloveboxError
        ? { code: thrown.code, message: cut(thrown.message, this.#limits.errorBytes) }
        : { code: "INTERNAL", message: String(thrown) };
    sent.refusals ??= new Map();
    sent.refusals.set(id, refusal);
    if (sent.refusals.size > REMEMBERED_REFUSALS) sent.refusals.delete(sent.refusals.keys().next().value as number);
    return isForPlugins ? refusal : { code: refusal.code, message: "The kernel could not serve this request." };
  }
}

function isLive({ call, recalled }: SentCall): boolean {
  return !recalled && !call.answered && !call.abortedWith;
}
