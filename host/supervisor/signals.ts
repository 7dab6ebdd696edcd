// An application may give one signal to any number of calls, and Node warns of a leak at its eleventh listener.
const waiting = new WeakMap<AbortSignal, Set<() => void>>();

function tellAll(this: AbortSignal): void {
  for (const listener of waiting.get(this) ?? []) listener();
}

/** Calls `listener` when the signal aborts. Gives the function that ends the wait. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = waiting.get(signal) ?? new Set();
  waiting.set(signal, listeners);
  if (listeners.add(listener).size === 1) signal.addEventListener("abort", tellAll);
  return () => {
    if (listeners.delete(listener) && listeners.size === 0) signal.removeEventListener("abort", tellAll);
  };
}
