import { tag } from "../shared/define.ts";
import { defineHandler } from "../shared/listeners.ts";
import { Event, EventTarget, MessageEvent } from "./events.ts";

const peers = new WeakMap<MessagePort, MessagePort>();

/** Both ends stay in one isolate. Schedulers use a channel to wait for the next turn. */
export class MessagePort extends EventTarget {
  #waiting: unknown[] | undefined = [];

  postMessage(message: unknown, options?: unknown[] | { transfer?: unknown[] }): void {
    const data = structuredClone(
      message,
      (Array.isArray(options) ? { transfer: options } : options) as StructuredSerializeOptions,
    );
    const peer = peers.get(this);
    if (peer) peer.#receive(data);
  }

  override addEventListener(...args: Parameters<EventTarget["addEventListener"]>): void {
    super.addEventListener(...args);
    if (args[0] === "message") this.start();
  }

  start(): void {
    const waiting = this.#waiting ?? [];
    this.#waiting = undefined;
    for (const data of waiting) this.#receive(data);
  }

  close(): void {
    for (const port of [this, peers.get(this)]) {
      if (port && peers.delete(port)) setTimeout(() => port.dispatchEvent(new Event("close")));
    }
  }

  // No port keeps a call alive.
  ref(): void {}
  unref(): void {}

  #receive(data: unknown): void {
    if (this.#waiting) this.#waiting.push(data);
    else host.setTimer(() => this.dispatchEvent(new MessageEvent("message", { data })), 0);
  }
}

export class MessageChannel {
  readonly port1 = new MessagePort();
  readonly port2 = new MessagePort();

  constructor() {
    peers.set(this.port1, this.port2).set(this.port2, this.port1);
  }
}

defineHandler(MessagePort.prototype, "message");
tag(MessagePort, MessageChannel);
