interface Waiting {
  listeners: Set<() => void>;
  tellAll(): void;
}

// An application may give one signal to any number of calls, and Node warns of a leak at its eleventh listener.
const waiting = new WeakMap<AbortSignal, Waiting>();

function noneWaiting(): Waiting {
  const listeners = new Set<() => void>();
  const tellAll = () => {
    for (const listener of listeners) listener();
  };
  return { listeners, tellAll };
}

/** Calls `listener` when the signal aborts. Gives the function that ends the wait. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const entry = waiting.get(signal) ?? noneWaiting();
  const { listeners, tellAll } = entry;
  waiting.set(signal, entry);
  if (listeners.add(listener).size === 1) signal.addEventListener("abort", tellAll);
  return () => {
    if (listeners.delete(listener) && listeners.size === 0) signal.removeEventListener("abort", tellAll);
  };
}
