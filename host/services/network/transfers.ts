import { setMaxListeners } from "node:events";
import { isIP, type LookupFunction } from "node:net";
import { Pool } from "undici";
import { GloveboxError } from "../../../src/errors.ts";
import { type Limits, limitExceeded } from "../../../src/limits.ts";
import { findRoute } from "../../authority/network.ts";
import type { Permit } from "../../authority/permissions.ts";
import { HeldMemory } from "../../budget/held.ts";
import type { CallContext } from "../context.ts";
import type { Outgoing } from "./request.ts";
import { SharedTransfers } from "./shared.ts";
import { type Opener, Transfer } from "./transfer.ts";

const MAX_UNDER_WAY = 128;

/** The requests that one call opens, with their connections and quotas. No connection serves another's. */
export class Transfers implements Opener {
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

  count(): void {
    if (++this.#count <= this.#limits.fetchesPerCall) return;
    throw limitExceeded("The call made too many fetches", this.#limits, "fetchesPerCall");
  }

  /** Nothing is sent before the first step, so a plugin that never hears the id can safely open it again. */
  async open(request: Outgoing, permit: Permit<"network_access">): Promise<number> {
    const route = await findRoute(permit, this.#call.plugin.authority, request.url);
    this.#call.signal.throwIfAborted();
    this.spend(request.headBytes);
    const heldBytes = request.via.reduce((sum, { href }) => sum + href.length, request.headBytes);
    this.#call.state(HeldMemory).take(heldBytes);
    this.#users++;
    return this.#shared.add(new Transfer(request, route, this), this.#call, request.isShared);
  }

  /** One step of a transfer. The grants are read each time, so revoking stops a body halfway. A failure closes it. */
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
    return this.release();
  }

  async release(): Promise<void> {
    if (--this.#users > 0) return;
    this.#connecting.abort();
    await Promise.allSettled([...this.#pools.values()].map((pool) => pool.destroy()));
  }

  spend(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= this.#limits.fetchBytes) return;
    throw limitExceeded("The call sent and received too much", this.#limits, "fetchBytes");
  }

  pool({ origin }: URL, addresses: string[]): Pool {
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

/**
 * Connections to one origin, at addresses that passed the check. The name is never looked up again, and neither
 * a proxy in the environment nor the application's own dispatcher is used.
 */
function connectTo(origin: string, addresses: string[], signal: AbortSignal): Pool {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction = (_name, _options, answer) => process.nextTick(answer, null, all);
  return new Pool(origin, {
    // With `autoSelectFamily`, Node asks `lookup` for the whole list, and tries each address.
    connect: { lookup, autoSelectFamily: true, rejectUnauthorized: true, signal },
    // The call's deadline is the only one.
    headersTimeout: 0,
    bodyTimeout: 0,
    keepAliveMaxTimeout: 4_000,
  });
}
