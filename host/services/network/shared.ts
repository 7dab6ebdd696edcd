import { GloveboxError } from "../../../src/errors.ts";
import type { CallContext } from "../context.ts";
import type { Transfer } from "./transfer.ts";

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
