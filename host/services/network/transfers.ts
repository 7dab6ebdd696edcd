import { GloveboxError } from "../../../src/errors.ts";
import { findRoute } from "../../authority/network.ts";
import type { Permit } from "../../authority/permissions.ts";
import { HeldMemory } from "../../budget/held.ts";
import type { CallContext } from "../context.ts";
import { Allowance } from "./allowance.ts";
import { Connections } from "./connections.ts";
import { Redirects } from "./redirects.ts";
import type { Outgoing } from "./request.ts";
import { type Opener, Transfer } from "./transfer.ts";

/** The requests that one call opens with `fetch`. */
export class Transfers implements Opener {
  readonly connections: Connections;
  readonly redirects = new Redirects();
  readonly #call: CallContext;
  readonly #held: HeldMemory;
  readonly #allowance: Allowance;
  readonly #shared: SharedTransfers;
  /** The call itself, and each of its requests that is open. */
  #users = 1;

  constructor(call: CallContext) {
    this.connections = new Connections(call.environment.proxy);
    this.#call = call;
    this.#held = call.state(HeldMemory);
    this.#allowance = call.state(Allowance);
    this.#shared = SharedTransfers.join(call);
  }

  /** Nothing is sent before the first step, so a plugin that never hears the id can safely open it again. */
  async open(request: Outgoing, permit: Permit<"network_access">): Promise<number> {
    const route = await findRoute(permit, this.#call.plugin.authority, request.url);
    this.#call.signal.throwIfAborted();
    this.spend(request.headBytes);
    const heldBytes = request.via.reduce((sum, { href }) => sum + href.length, request.headBytes);
    this.hold(heldBytes);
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
    if (--this.#users === 0) await this.connections.close();
  }

  hold(bytes: number): () => void {
    return this.#held.take(bytes);
  }

  spend(bytes: number): void {
    this.#allowance.spend(bytes);
  }
}

const BY_PLUGIN = new WeakMap<CallContext["plugin"], Map<string, SharedTransfers>>();

interface Held {
  transfer: Transfer;
  /** The calls that may use it. It ends with the last of them. */
  holders: Set<CallContext>;
}

/** The live calls of one plugin and one scope that use the network, and their requests. All have the same grants. */
export class SharedTransfers {
  readonly #members = new Set<CallContext>();
  readonly #held = new Map<number, Held>();
  #lastId = 0;

  static join(call: CallContext): SharedTransfers {
    const ofPlugin = BY_PLUGIN.get(call.plugin) ?? new Map<string, SharedTransfers>();
    // A call with no permissions shares nothing with the calls of its scope.
    const shared = (!call.unprivileged && ofPlugin.get(call.scope.key)) || new SharedTransfers();
    if (!call.unprivileged) BY_PLUGIN.set(call.plugin, ofPlugin.set(call.scope.key, shared));
    shared.#members.add(call);
    return shared;
  }

  /** A shared request is held by the calls that are live now, and by none that comes later. */
  add(transfer: Transfer, opener: CallContext, isShared: boolean): number {
    this.#held.set(++this.#lastId, { transfer, holders: new Set(isShared ? this.#members : [opener]) });
    return this.#lastId;
  }

  find(id: number, call: CallContext): Transfer | undefined {
    const held = this.#held.get(id);
    return held?.holders.has(call) ? held.transfer : undefined;
  }

  get(id: number, call: CallContext): Transfer {
    const transfer = this.find(id, call);
    if (!transfer) throw new GloveboxError("NOT_FOUND", "That request is closed.");
    return transfer;
  }

  close(id: number, call: CallContext): void {
    const transfer = this.find(id, call);
    if (!transfer) return;
    this.#held.delete(id);
    transfer.close();
  }

  leave(call: CallContext): void {
    for (const [id, { holders }] of this.#held) {
      if (holders.size === 1) this.close(id, call);
      holders.delete(call);
    }
    this.#members.delete(call);
    if (this.#members.size === 0 && !call.unprivileged) BY_PLUGIN.get(call.plugin)?.delete(call.scope.key);
  }
}
