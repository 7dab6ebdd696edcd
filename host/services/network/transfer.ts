import type { ResponseHead } from "../../../src/protocol/network.ts";
import type { Use } from "../../authority/guard.ts";
import type { CallContext } from "../context.ts";
import { Exchange, type Outgoing } from "./exchange.ts";

/** The call that opened a transfer, and pays for it. */
export interface Opener {
  /** Asks the guard, and gives what is to be sent. */
  prepare(asker: CallContext): Outgoing;
  spend(bytes: number): void;
  release(): void;
}

/** A step that is asked for again gets its first answer, which the call that asked may not have lived to hear. */
class Once<Value> {
  #last: { turn: number; answer: Promise<Value> } | undefined;

  take(turn: number, act: () => Promise<Value>): Promise<Value> {
    if (this.#last?.turn !== turn) this.#last = { turn, answer: act() };
    return this.#last.answer;
  }
}

/** One request, from its opening to its closing. */
export class Transfer {
  readonly #use: Use;
  readonly #opener: Opener;
  readonly #writes = new Once<boolean>();
  readonly #reads = new Once<Uint8Array | undefined>();
  #exchange!: Exchange;

  constructor(use: Use, opener: Opener) {
    this.#use = use;
    this.#opener = opener;
  }

  /** Call it before each step. The first time, it sends the request. */
  proceed(asker: CallContext): void {
    if (this.#exchange) asker.check(this.#use);
    else this.#exchange = new Exchange(this.#opener.prepare(asker));
  }

  head(): Promise<ResponseHead> {
    return this.#exchange.head;
  }

  write(turn: number, bytes: Uint8Array | null): Promise<boolean> {
    return this.#writes.take(turn, async () => {
      this.#opener.spend(bytes?.length ?? 0);
      return this.#exchange.write(bytes);
    });
  }

  read(turn: number): Promise<Uint8Array | undefined> {
    return this.#reads.take(turn, async () => {
      const bytes = await this.#exchange.read();
      if (bytes) this.#opener.spend(bytes.length);
      // The server may have answered in full without waiting for the body.
      else this.#exchange.close();
      return bytes;
    });
  }

  close(): void {
    this.#exchange?.close();
    this.#opener.release();
  }
}
