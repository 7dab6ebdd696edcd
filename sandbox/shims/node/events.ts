// The `events` package, with the helpers that Node has gained since.
import { abortError } from "../shared/define.ts";
import { listeners } from "../shared/listeners.ts";

type Listener = (...args: unknown[]) => void;

export interface Emitter {
  on(name: string, listener: Listener): this;
  removeListener(name: string, listener: Listener): this;
  listeners(name: string): Listener[];
  listenerCount(name: string): number;
  emit(name: string | symbol, ...args: unknown[]): boolean;
  setMaxListeners(count: number): this;
  getMaxListeners(): number;
}

type Source = Emitter | EventTarget;
type Options = { signal?: AbortSignal; close?: string[] };

const EventEmitter = require<{ prototype: Emitter; defaultMaxListeners: number }>("events/events.js");
const { emit, listenerCount } = EventEmitter.prototype;

const isEmitter = (source: Source): source is Emitter => "on" in source;

function listen(source: Source, name: string, listener: Listener): () => void {
  if (isEmitter(source)) source.on(name, listener);
  else source.addEventListener(name, listener);
  return () => (isEmitter(source) ? source.removeListener(name, listener) : source.removeEventListener(name, listener));
}

/** Listens for an event, and for the error or abort that ends the wait. Gives the functions that stop listening. */
function watch(source: Source, name: string, signal: AbortSignal | undefined, onEvent: Listener, onFailure: Listener) {
  if (signal?.aborted) throw abortError(signal);
  const stops = [listen(source, name, onEvent)];
  if (name !== "error" && isEmitter(source)) stops.push(listen(source, "error", onFailure));
  if (signal) stops.push(listen(signal, "abort", () => onFailure(abortError(signal))));
  return stops;
}

function once(source: Source, name: string, options?: Options): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    const after =
      (settle: Listener) =>
      (...args: unknown[]) => {
        for (const stop of stops) stop();
        settle(...args);
      };
    const stops = watch(
      source,
      name,
      options?.signal,
      after((...args) => resolve(args)),
      after(reject),
    );
  });
}

function on(source: Source, name: string, options?: Options): AsyncIterableIterator<unknown[]> {
  const events: unknown[][] = [];
  const sleepers: (() => void)[] = [];
  let failure: unknown[] = [];
  const wake = () => {
    for (const sleeper of sleepers.splice(0)) sleeper();
  };
  const end = (...error: unknown[]) => {
    failure = error;
    for (const stop of stops.splice(0)) stop();
    wake();
  };
  const add = (...args: unknown[]) => {
    events.push(args);
    wake();
  };
  const stops = watch(source, name, options?.signal, add, end);
  for (const closing of options?.close ?? []) stops.push(listen(source, closing, () => end()));
  return {
    async next() {
      while (events.length === 0 && stops.length > 0) await new Promise<void>((resolve) => sleepers.push(resolve));
      const value = events.shift();
      if (value) return { value, done: false };
      if (failure.length > 0) throw failure.pop();
      return { value: undefined, done: true };
    },
    async return() {
      end();
      return { value: undefined, done: true };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

const errorMonitor = Symbol("events.errorMonitor");

Object.assign(EventEmitter.prototype, {
  emit(this: Emitter, name: string, ...args: unknown[]) {
    if (name === "error") emit.call(this, errorMonitor, ...args);
    return emit.call(this, name, ...args);
  },
  listenerCount(this: Emitter, name: string, listener?: Listener) {
    return listener ? this.listeners(name).filter((each) => each === listener).length : listenerCount.call(this, name);
  },
});

Object.assign(EventEmitter, {
  errorMonitor,
  on,
  once,
  addAbortListener(signal: AbortSignal, listener: Listener) {
    if (signal.aborted) queueMicrotask(listener);
    return { [Symbol.dispose]: listen(signal, "abort", listener) };
  },
  getEventListeners: (source: Source, name: string) =>
    isEmitter(source)
      ? source.listeners(name)
      : (listeners.get(source)?.get(name) ?? []).map(({ callback }) => callback),
  // An EventTarget here never warns of many listeners, so it has no limit to set.
  getMaxListeners: (source: Source) => (isEmitter(source) ? source.getMaxListeners() : 0),
  setMaxListeners(count: number, ...sources: Source[]) {
    if (sources.length === 0) EventEmitter.defaultMaxListeners = count;
    for (const source of sources.filter(isEmitter)) source.setMaxListeners(count);
  },
});

export default EventEmitter;
