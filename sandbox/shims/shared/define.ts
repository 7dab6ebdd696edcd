export const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/** Packages tell web objects apart by `Object.prototype.toString`. */
export function tag(...classes: { name: string; prototype: object }[]): void {
  for (const { name, prototype } of classes) {
    Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
  }
}

/** Adds properties whose chunks load on first use. They can be replaced, like any other. */
export function withLazy<Target extends object>(target: Target, getters: Record<string, () => unknown>): Target {
  for (const [name, get] of Object.entries(getters)) {
    Object.defineProperty(target, name, {
      configurable: true,
      enumerable: true,
      get,
      set(this: object, value) {
        Object.defineProperty(this, name, { value, writable: true, configurable: true, enumerable: true });
      },
    });
  }
  return target;
}

export function coded<Failure extends Error>(error: Failure, code: string): Failure {
  return Object.assign(error, { code });
}

/** What Node's own modules reject with when a signal aborts. */
export function abortError(signal: AbortSignal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return coded(Object.assign(error, { name: "AbortError" }), "ABORT_ERR");
}
