import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { REPLY } from "../../src/protocol/messages.ts";
import { cut } from "../../src/values/text.ts";
import type { Served } from "./call.ts";
import type { Channel } from "./channel.ts";
import type { SentCall } from "./sent-call.ts";

/** How long one process's requests may hold the application's event loop at a time. */
const SLICE_MS = 2;
const REMEMBERED_REFUSALS = 1024;

interface Request {
  sent: SentCall;
  id: number;
  name: string;
  args: string;
  bytes: Uint8Array | null;
}

/** Serves one process's requests: a bounded number, a slice at a time, and only while it reads its replies. */
export class Requests {
  readonly #channel: Channel;
  readonly #limits: Limits;
  #waiting: Request[] = [];
  #planned = false;

  constructor(channel: Channel, limits: Limits) {
    this.#channel = channel;
    this.#limits = limits;
  }

  add(request: Request): void {
    const { sent } = request;
    if (request.id !== ++sent.requests) throw new ProtocolError("a request out of order");
    if (++sent.openRequests > this.#limits.openRequests) throw new ProtocolError("too many requests at once");
    if (sent.requests > this.#limits.requestsPerCall) {
      const { code, message } = limitExceeded("The call made too many requests", this.#limits, "requestsPerCall");
      sent.call.abort({ code, message });
    }
    this.#waiting.push(request);
  }

  serve(): void {
    if (this.#waiting.length === 0 || this.#planned) return;
    const until = performance.now() + SLICE_MS;
    const waiting = this.#waiting.filter(({ sent }) => isLive(sent));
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

  async #answer({ sent, id, name, args, bytes }: Request): Promise<void> {
    let served: Served = {};
    let reply: string;
    try {
      served = await sent.call.task.handler.request(name, args, bytes);
      reply = JSON.stringify({ value: served.value });
    } catch (thrown) {
      reply = JSON.stringify({ error: this.#refuse(sent, id, thrown) });
    }
    sent.openRequests--;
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

function isLive({ call }: SentCall): boolean {
  return !call.answered && !call.abortedWith;
}
