import { setMaxListeners } from "node:events";
import type { Pool } from "undici";
import { GloveboxError } from "../../../src/errors.ts";
import { type Limits, limitExceeded } from "../../../src/limits.ts";
import type { RequestHead } from "../../../src/protocol/network.ts";
import type { CallContext } from "../context.ts";
import { SecretRedactor } from "../redactor.ts";
import { connectTo } from "./connect.ts";
import { readHeaders, readUrl } from "./headers.ts";
import { admit, findRoute } from "./route.ts";
import { secretValues } from "./secrets.ts";
import { SharedTransfers } from "./shared.ts";
import { Transfer } from "./transfer.ts";

const MAX_UNDER_WAY = 128;

/** The requests that one call opens, with their connections and quotas. No connection serves another's. */
export class Transfers {
  readonly #call: CallContext;
  readonly #limits: Limits;
  readonly #shared: SharedTransfers;
  readonly #pools = new Map<string, Pool>();
  readonly #connecting = new AbortController();
  #count = 0;
  #bytes = 0;
  /** The call itself, and each of its requests that is open. */
  #users = 1;

  constructor(call: CallContext) {
    this.#call = call;
    this.#limits = call.environment.limits;
    this.#shared = SharedTransfers.join(call);
    setMaxListeners(0, this.#connecting.signal);
  }

  /** Nothing is sent before the first step, so a plugin that never hears the id can safely open it again. */
  async open(head: RequestHead, isShared: boolean): Promise<number> {
    const call = this.#call;
    if (++this.#count > this.#limits.fetchesPerCall) {
      throw limitExceeded("The call made too many fetches", this.#limits, "fetchesPerCall");
    }
    const url = readUrl(head.url);
    const { headers, size } = readHeaders(head);
    const route = await findRoute(call, url, head.via.map(readUrl));
    call.signal.throwIfAborted();
    this.#spend(url.href.length + size);
    this.#users++;
    const transfer = new Transfer(route.use, {
      prepare: (asker) => {
        for (const [name, value] of admit(asker, route)) headers.set(name, value);
        const redactor = new SecretRedactor(secretValues(asker.plugin.authority));
        return { ...head, url, headers, redactor, dispatcher: this.#pool(url, route.addresses) };
      },
      spend: (bytes) => this.#spend(bytes),
      release: () => void this.#release(),
    });
    return this.#shared.add(transfer, call, isShared);
  }

  /** One step of a transfer. The guard is asked each time, so revoking stops a body halfway. A failure closes it. */
  async step<Value>(id: number, act: (transfer: Transfer) => Promise<Value>): Promise<Value> {
    const transfer = this.#shared.get(id, this.#call);
    try {
      transfer.proceed(this.#call);
      return await act(transfer);
    } catch (error) {
      this.close(id);
      throw error;
    }
  }

  async write(id: number, turn: number, bytes: Uint8Array | null): Promise<boolean> {
    // A failure of another step may have closed it, and that is the one to report.
    if (!this.#shared.find(id, this.#call)) return false;
    return this.step(id, (transfer) => transfer.write(turn, bytes));
  }

  close(id: number): void {
    this.#shared.close(id, this.#call);
  }

  end(): Promise<void> {
    this.#shared.leave(this.#call);
    return this.#release();
  }

  async #release(): Promise<void> {
    if (--this.#users > 0) return;
    this.#connecting.abort();
    await Promise.allSettled([...this.#pools.values()].map((pool) => pool.destroy()));
  }

  #spend(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= this.#limits.fetchBytes) return;
    throw limitExceeded("The call sent and received too much", this.#limits, "fetchBytes");
  }

  #pool({ origin }: URL, addresses: string[]): Pool {
    if ([...this.#pools.values()].reduce((sum, { stats }) => sum + stats.size, 0) >= MAX_UNDER_WAY) {
      const fix = "Read or cancel the bodies of earlier responses first.";
      throw new GloveboxError("LIMIT_EXCEEDED", `A call can have ${MAX_UNDER_WAY} fetches under way. ${fix}`);
    }
    const key = `${origin} ${addresses.toSorted()}`;
    const pool = this.#pools.get(key) ?? connectTo(origin, addresses, this.#connecting.signal);
    this.#pools.set(key, pool);
    return pool;
  }
}
