// How much the server takes on at once. The kernel's queues count calls, but not the bodies that wait with them.
import { GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";

/** One token may use this part of what the server has. */
const TOKEN_SHARE = 1 / 4;

interface Use {
  requests: number;
  bytes: number;
}

/** It will pass, so the client should try again. */
export class Busy extends GloveboxError {
  constructor({ code, message }: GloveboxError) {
    super(code, message);
  }
}

export class Load {
  readonly #limits: Limits;
  readonly #byToken = new Map<string, Use>();
  #bytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Counts the request, and what it `reserve`s for its body, until `release`. */
  admit(tokenId: string): { reserve(bytes: number): void; release(): void } {
    const limits = this.#limits;
    const use = this.#byToken.get(tokenId) ?? { requests: 0, bytes: 0 };
    if (use.requests >= limits.requestsPerToken) {
      throw new Busy(limitExceeded("This token has too many requests under way", limits, "requestsPerToken"));
    }
    this.#byToken.set(tokenId, use);
    use.requests++;
    let own = 0;
    const reserve = (bytes: number) => {
      // Only others' bodies are a reason to wait.
      const isOver = (held: number, most: number) => held > own && held + bytes > most;
      if (isOver(use.bytes, limits.heldBytes * TOKEN_SHARE) || isOver(this.#bytes, limits.heldBytes)) {
        throw new Busy(limitExceeded("Too many large requests are under way", limits, "heldBytes"));
      }
      own += bytes;
      use.bytes += bytes;
      this.#bytes += bytes;
    };
    const release = () => {
      use.bytes -= own;
      this.#bytes -= own;
      if (--use.requests === 0) this.#byToken.delete(tokenId);
    };
    return { reserve, release };
  }
}
