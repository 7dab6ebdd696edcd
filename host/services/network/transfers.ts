import type { Pool } from "undici";
import { GloveboxError } from "../../../src/errors.ts";
import { type Limits, limitExceeded } from "../../../src/limits.ts";
import type { RequestHead } from "../../../src/protocol/network.ts";
import { Blanker } from "../blanker.ts";
import type { Session } from "../session.ts";
import { connectTo } from "./connect.ts";
import { readHeaders, readUrl } from "./headers.ts";
import { authoriseRoute } from "./route.ts";
import { secretValues } from "./secrets.ts";
import { Transfer } from "./transfer.ts";

const MAX_UNDER_WAY = 128;

/** One call's requests, connections and quotas. No connection serves two calls. */
export class Transfers {
  readonly #session: Session;
  readonly #limits: Limits;
  readonly #open = new Map<number, Transfer>();
  readonly #pools = new Map<string, Pool>();
  #count = 0;
  #bytes = 0;

  constructor(session: Session) {
    this.#session = session;
    this.#limits = session.services.environment.limits;
  }

  async open(head: RequestHead): Promise<number> {
    const session = this.#session;
    const id = ++this.#count;
    if (id > this.#limits.fetchesPerCall) {
      throw limitExceeded("The call made too many fetches", this.#limits, "fetchesPerCall");
    }
    const url = readUrl(head.url);
    const { headers, size } = readHeaders(head);
    const { addresses, credentials, use } = await authoriseRoute(session, url, head.via.map(readUrl));
    session.signal.throwIfAborted();
    this.#spend(url.href.length + size);
    for (const [name, value] of credentials) headers.set(name, value);
    const blanker = new Blanker(secretValues(session.plugin.authority));
    this.#open.set(id, new Transfer(this.#pool(url, addresses), { ...head, url, headers }, use, blanker));
    return id;
  }

  /** One step of a transfer. The guard is asked each time, so revoking stops a body halfway. A failure closes it. */
  async step<Value>(id: number, act: (transfer: Transfer) => Promise<Value>): Promise<Value> {
    const transfer = this.#open.get(id);
    if (!transfer) throw new GloveboxError("NOT_FOUND", "That request is closed.");
    try {
      this.#session.check(transfer.use);
      return await act(transfer);
    } catch (error) {
      this.close(id);
      throw error;
    }
  }

  async write(id: number, bytes: Uint8Array | null): Promise<boolean> {
    // The server may have answered in full without waiting for the body.
    if (!this.#open.has(id)) return false;
    return this.step(id, (transfer) => {
      this.#spend(bytes?.length ?? 0);
      return transfer.write(bytes);
    });
  }

  read(id: number): Promise<Uint8Array | undefined> {
    return this.step(id, async (transfer) => {
      const bytes = await transfer.read();
      if (bytes) this.#spend(bytes.length);
      else this.close(id);
      return bytes;
    });
  }

  close(id: number): void {
    this.#open.get(id)?.close();
    this.#open.delete(id);
  }

  async end(): Promise<void> {
    for (const id of this.#open.keys()) this.close(id);
    await Promise.all([...this.#pools.values()].map((pool) => pool.destroy()));
  }

  #spend(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= this.#limits.fetchBytes) return;
    throw limitExceeded("The call sent and received too much", this.#limits, "fetchBytes");
  }

  #pool({ origin }: URL, addresses: string[]): Pool {
    if ([...this.#pools.values()].reduce((sum, { stats }) => sum + stats.size, 0) >= MAX_UNDER_WAY) {
      const mend = "Read or cancel the bodies of earlier responses first.";
      throw new GloveboxError("LIMIT_EXCEEDED", `A call can have ${MAX_UNDER_WAY} fetches under way. ${mend}`);
    }
    const key = `${origin} ${addresses.toSorted()}`;
    const pool = this.#pools.get(key) ?? connectTo(origin, addresses, this.#session.signal);
    this.#pools.set(key, pool);
    return pool;
  }
}
