import { type Limits, limitExceeded } from "../../../src/limits.ts";
import type { CallContext } from "../context.ts";

const IN_A_CALL = { who: "The call", requests: "fetchesPerCall", bytes: "fetchBytes" } as const;
export const OUTSIDE_CALLS = {
  who: "Outside its calls, the process",
  requests: "fetchesOutside",
  bytes: "fetchOutsideBytes",
} as const;

/** A client in a jail may make three connections and ask the gateway twice, for one request. */
const CONTACTS_PER_REQUEST = 8;
/** So that the first requests past the limit get a proper answer. */
const SPARE_CONTACTS = 256;

/** The requests and bytes that a call may use, through `fetch` and its jails together. */
export class Allowance {
  readonly #limits: Limits;
  readonly #terms: typeof IN_A_CALL | typeof OUTSIDE_CALLS;
  readonly #call: CallContext;
  #count = 0;
  #contacts = 0;
  #bytes = 0;

  constructor(call: CallContext, terms: typeof IN_A_CALL | typeof OUTSIDE_CALLS = IN_A_CALL) {
    this.#limits = call.environment.limits;
    this.#terms = terms;
    this.#call = call;
  }

  count(): void {
    const { who, requests } = this.#terms;
    if (++this.#count > this.#limits[requests])
      throw limitExceeded(`${who} made too many fetches`, this.#limits, requests);
  }

  /** A connection to the gateway, or any message on one. It costs the kernel time even if nothing leaves. */
  countContact(): void {
    const { who, requests } = this.#terms;
    if (++this.#contacts > CONTACTS_PER_REQUEST * this.#limits[requests] + SPARE_CONTACTS)
      throw limitExceeded(`${who} made too many connections and fetches`, this.#limits, requests);
  }

  spend(amount: number): void {
    const { who, bytes } = this.#terms;
    this.#bytes += amount;
    this.#call.bill("fetchBytes", amount);
    if (this.#bytes > this.#limits[bytes])
      throw limitExceeded(`${who} sent and received too much`, this.#limits, bytes);
  }
}
