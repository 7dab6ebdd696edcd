// How much the server takes on at once. The kernel's queues count calls, but not their bodies and replies.
import { GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";

/** One token may use this part of what the server has. */
const TOKEN_SHARE = 1 / 4;

/** It will pass, so the client should try again. */
export class Busy extends GloveboxError {
  constructor({ code, message }: GloveboxError) {
    super(code, message);
  }
}

/** The bytes of one kind that requests keep in memory. */
class Held {
  readonly #most: number;
  readonly #byToken = new Map<string, number>();
  #all = 0;

  constructor(most: number) {
    this.#most = most;
  }

  /** One request's part. `take` says whether there was room, and only others' bytes can be in the way. */
  open(tokenId: string): { take(bytes: number): boolean; release(): void } {
    let own = 0;
    const add = (bytes: number) => {
      const ofToken = (this.#byToken.get(tokenId) ?? 0) + bytes;
      if (ofToken > 0) this.#byToken.set(tokenId, ofToken);
      else this.#byToken.delete(tokenId);
      this.#all += bytes;
      own += bytes;
    };
    return {
      take: (bytes) => {
        const isOver = (held: number, most: number) => held > own && held + bytes > most;
        if (isOver(this.#byToken.get(tokenId) ?? 0, this.#most * TOKEN_SHARE) || isOver(this.#all, this.#most))
          return false;
        add(bytes);
        return true;
      },
      release: () => add(-own),
    };
  }
}

export class Load {
  readonly #limits: Limits;
  readonly #requests = new Map<string, number>();
  readonly #bodies: Held;
  readonly #replies: Held;

  constructor(limits: Limits) {
    this.#limits = limits;
    this.#bodies = new Held(limits.heldBytes);
    // More, since a body that finds no room is only sent again, and a reply is lost.
    this.#replies = new Held(2 * limits.heldBytes);
  }

  /** Counts the request, and what it reserves for its body and its reply, until `release`. */
  admit(tokenId: string): { reserve(bytes: number): void; reserveReply(bytes: number): void; release(): void } {
    const limits = this.#limits;
    const requests = this.#requests.get(tokenId) ?? 0;
    if (requests >= limits.requestsPerToken) {
      throw new Busy(limitExceeded("This token has too many requests under way", limits, "requestsPerToken"));
    }
    this.#requests.set(tokenId, requests + 1);
    const [body, reply] = [this.#bodies.open(tokenId), this.#replies.open(tokenId)];
    const reserve = (bytes: number) => {
      if (!body.take(bytes))
        throw new Busy(limitExceeded("Too many large requests are under way", limits, "heldBytes"));
    };
    const reserveReply = (bytes: number) => {
      if (reply.take(bytes)) return;
      // Not `Busy`: sending it again would repeat its effects.
      const problem =
        "The request was carried out, but its reply was dropped, since too many large ones wait to be read";
      throw limitExceeded(problem, limits, "heldBytes");
    };
    const release = () => {
      body.release();
      reply.release();
      const left = (this.#requests.get(tokenId) as number) - 1;
      if (left > 0) this.#requests.set(tokenId, left);
      else this.#requests.delete(tokenId);
    };
    return { reserve, reserveReply, release };
  }
}
