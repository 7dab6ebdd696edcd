import { abortError } from "../shared/define.ts";
import * as timers from "../web/timers.ts";

type Options = { signal?: AbortSignal };

function wait<Value>(start: (done: () => void) => unknown, value: Value, { signal }: Options = {}): Promise<Value> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return reject(abortError(signal));
    const abort = () => {
      timers.clearTimeout(timer);
      reject(abortError(signal as AbortSignal));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    signal?.addEventListener("abort", abort, { once: true });
  });
}

export function setTimeout(delay?: number, value?: unknown, options?: Options): Promise<unknown> {
  return wait((done) => timers.setTimeout(done, delay), value, options);
}

export function setImmediate(value?: unknown, options?: Options): Promise<unknown> {
  return wait(timers.setImmediate, value, options);
}

export async function* setInterval(delay?: number, value?: unknown, options?: Options): AsyncIterable<unknown> {
  for (;;) yield await setTimeout(delay, value, options);
}

export const scheduler = {
  wait: (delay: number, options?: Options) => setTimeout(delay, undefined, options),
  yield: () => setImmediate(),
};
