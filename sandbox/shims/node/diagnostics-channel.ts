// Packages publish here in case anyone listens. Plain channels work; tracing ones run their work and cannot be heard.
import { refusing } from "../shared/refusal.ts";

type Subscriber = (message: unknown, name: unknown) => void;
type Callable = (...args: unknown[]) => unknown;

export class Channel {
  readonly name: unknown;
  readonly #subscribers = new Set<Subscriber>();

  constructor(name: unknown) {
    this.name = name;
  }

  get hasSubscribers(): boolean {
    return this.#subscribers.size > 0;
  }

  subscribe(subscriber: Subscriber): void {
    this.#subscribers.add(subscriber);
  }

  unsubscribe(subscriber: Subscriber): boolean {
    return this.#subscribers.delete(subscriber);
  }

  publish(message: unknown): void {
    for (const subscriber of [...this.#subscribers]) subscriber(message, this.name);
  }

  runStores(message: unknown, work: Callable, self?: unknown, ...args: unknown[]): unknown {
    this.publish(message);
    return work.apply(self, args);
  }
}

const channels = new Map<unknown, Channel>();

export function channel(name: unknown): Channel {
  const known = channels.get(name) ?? new Channel(name);
  channels.set(name, known);
  return known;
}

export const hasSubscribers = (name: unknown) => channel(name).hasSubscribers;
export const subscribe = (name: unknown, subscriber: Subscriber) => channel(name).subscribe(subscriber);
export const unsubscribe = (name: unknown, subscriber: Subscriber) => channel(name).unsubscribe(subscriber);

export function tracingChannel(name: unknown): object {
  const trace = (work: Callable, _context: unknown, self: unknown, ...args: unknown[]) => work.apply(self, args);
  const stages = ["start", "end", "asyncStart", "asyncEnd", "error"];
  return {
    ...Object.fromEntries(stages.map((stage) => [stage, channel(`tracing:${name}:${stage}`)])),
    hasSubscribers: false,
    subscribe: refusing("TracingChannel.subscribe"),
    traceSync: trace,
    tracePromise: trace,
    traceCallback: (work: Callable, _position: unknown, ...rest: [unknown, unknown]) => trace(work, ...rest),
  };
}
