import { GloveboxError } from "../../../src/errors.ts";
import { limitExceeded } from "../../../src/limits.ts";
import type { StorageContext } from "../../../src/sdk/storage.ts";
import type { GuestCall } from "../call.ts";
import { type Download, readAll } from "../streams.ts";

export function execFor(call: GuestCall): StorageContext["exec"] {
  let last = 0;
  const text = async (download?: Download | null) =>
    download ? new TextDecoder().decode(await readAll(call, download)) : "";
  const outputOf = async (id: number) => {
    const [stdout, stderr] = await call.ask<(Download | null)[]>("exec.output", { id });
    return { stdout: await text(stdout), stderr: await text(stderr) };
  };

  return async (program, args = [], { signal, stdin, ...options } = {}) => {
    signal?.throwIfAborted();
    const input = stdin === undefined ? undefined : inputOf(call, stdin);
    const id = ++last;
    const cancel = () => void call.ask("exec.cancel", { id }).catch(() => {});
    signal?.addEventListener("abort", cancel);
    let exitCode: number;
    try {
      exitCode = await call.ask<number>("exec.run", { id, program, args, options }, input);
    } catch (error) {
      // The kernel's own error, so that its code fails the call if it is not caught.
      throw Object.assign(error as Error, call.ended ? { stdout: "", stderr: "" } : await outputOf(id));
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
    return { exitCode, ...(await outputOf(id)) };
  };
}

function inputOf({ limits }: GuestCall, stdin: unknown): Uint8Array {
  if (typeof stdin !== "string" && !(stdin instanceof Uint8Array)) {
    throw new GloveboxError("INVALID_INPUT", "stdin is a string or a Uint8Array.");
  }
  // A copy, since a view would carry the rest of its buffer across with it.
  const bytes = typeof stdin === "string" ? new TextEncoder().encode(stdin) : new Uint8Array(stdin);
  if (bytes.length > limits.valueBytes) throw limitExceeded("stdin is too large", limits, "valueBytes");
  return bytes;
}
