import nodeBuffer, { type NodeBuffer } from "../node/buffer.ts";
import { type Bytes, tight } from "./bytes.ts";

const { Buffer } = nodeBuffer;

/** Data as Node's modules take it, text or bytes, made ready for a native. */
export const dataOf = (data: unknown, encoding?: string): Bytes =>
  tight(typeof data === "string" ? Buffer.from(data, encoding === "buffer" ? undefined : encoding) : data);

/** A native's bytes as a Buffer, with no copy. */
export const bufferOf = (bytes: unknown): NodeBuffer => Object.setPrototypeOf(bytes, Buffer.prototype);

export const outputOf = (bytes: unknown, encoding?: string): NodeBuffer | string =>
  encoding && encoding !== "buffer" ? bufferOf(bytes).toString(encoding) : bufferOf(bytes);

/** The callback form of a function. The work is done in step, so it counts against the call's own deadline. */
export function withCallback(work: (...args: never[]) => unknown): (...args: unknown[]) => void {
  return (...args) => {
    const done = args.pop();
    if (typeof done !== "function") throw new TypeError('The "callback" argument must be of type function.');
    let outcome: unknown[];
    try {
      outcome = [null, work(...(args as never[]))];
    } catch (error) {
      outcome = [error];
    }
    host.setTimer(() => done(...outcome), 0);
  };
}
