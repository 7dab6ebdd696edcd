import type { ErrorInfo } from "../../src/errors.ts";
import type { Call } from "./call.ts";

/** A scope, as one process knows it: by a number that means nothing elsewhere. */
export interface Tenancy {
  readonly number: number;
  readonly key: string;
  calls: number;
}

/** What the kernel knows about a call that it has sent to a process. */
export class SentCall {
  readonly id: number;
  readonly call: Call;
  readonly tenancy: Tenancy;
  readonly sentAt: number;
  /** Taken back before it began. The process may only decline it. */
  recalled = false;
  /** It has logged, reported or asked something, so it can no longer be declined. */
  active = false;
  /** When it was told to end. */
  signalledAt: number | undefined;
  logBytes = 0;
  requests = 0;
  openRequests = 0;
  refusals: Map<number, ErrorInfo> | undefined;

  constructor(id: number, call: Call, tenancy: Tenancy, sentAt: number) {
    this.id = id;
    this.call = call;
    this.tenancy = tenancy;
    this.sentAt = sentAt;
  }
}
