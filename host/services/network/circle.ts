import { GloveboxError } from "../../../src/errors.ts";
import type { Session } from "../session.ts";
import type { Transfer } from "./transfer.ts";

const CIRCLES = new WeakMap<Session["plugin"], Map<string, Circle>>();

interface Held {
  transfer: Transfer;
  /** The calls that may use it. It ends with the last of them. */
  holders: Set<Session>;
}

/** The live calls of one plugin and one scope that use the network, and their requests. All have the same grants. */
export class Circle {
  readonly #members = new Set<Session>();
  readonly #held = new Map<number, Held>();
  #lastId = 0;

  static join(session: Session): Circle {
    const ofPlugin = CIRCLES.get(session.plugin) ?? new Map<string, Circle>();
    // An evaluation shares nothing with the calls of its scope.
    const circle = (!session.sealed && ofPlugin.get(session.scope.key)) || new Circle();
    if (!session.sealed) CIRCLES.set(session.plugin, ofPlugin.set(session.scope.key, circle));
    circle.#members.add(session);
    return circle;
  }

  /** A shared request is held by the calls that are live now, and by none that comes later. */
  add(transfer: Transfer, opener: Session, isShared: boolean): number {
    this.#held.set(++this.#lastId, { transfer, holders: new Set(isShared ? this.#members : [opener]) });
    return this.#lastId;
  }

  find(id: number, session: Session): Transfer | undefined {
    const held = this.#held.get(id);
    return held?.holders.has(session) ? held.transfer : undefined;
  }

  get(id: number, session: Session): Transfer {
    const transfer = this.find(id, session);
    if (!transfer) throw new GloveboxError("NOT_FOUND", "That request is closed.");
    return transfer;
  }

  close(id: number, session: Session): void {
    const transfer = this.find(id, session);
    if (!transfer) return;
    this.#held.delete(id);
    transfer.close();
  }

  leave(session: Session): void {
    for (const [id, { holders }] of this.#held) {
      if (holders.size === 1) this.close(id, session);
      holders.delete(session);
    }
    this.#members.delete(session);
    if (this.#members.size === 0 && !session.sealed) CIRCLES.get(session.plugin)?.delete(session.scope.key);
  }
}
