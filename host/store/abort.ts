// Any number of listeners to one signal. Node warns of a leak at its eleventh, and adding one costs a tenth of a call.
import { setMaxListeners } from "node:events";

export interface Subscription {
  end(): void;
}

/** A ring of listeners, joined through one that stands for the signal itself. */
class Listener implements Subscription {
  previous: Listener = this;
  next: Listener = this;
  readonly act: () => void;
  /** Runs when all other listeners have left the ring. */
  onAlone: (() => void) | undefined;

  constructor(act: () => void) {
    this.act = act;
  }

  end(): void {
    const { previous, next } = this;
    previous.next = next;
    next.previous = previous;
    this.previous = this.next = this;
    if (previous === next) previous.onAlone?.();
  }
}

const rings = new WeakMap<AbortSignal, Listener>();

function ringOf(signal: AbortSignal, staysOn: boolean): Listener {
  const ring: Listener = new Listener(() => {
    while (ring.next !== ring) {
      const listener = ring.next;
      listener.end();
      listener.act();
    }
  });
  rings.set(signal, ring);
  signal.addEventListener("abort", ring.act);
  // A listener can keep an application's signal from being collected.
  ring.onAlone = staysOn
    ? undefined
    : () => {
        rings.delete(signal);
        signal.removeEventListener("abort", ring.act);
      };
  return ring;
}

/** Runs `act` when the signal aborts, unless the subscription has ended by then. */
export function onAbort(signal: AbortSignal, act: () => void): Subscription {
  const ring = rings.get(signal) ?? ringOf(signal, false);
  const listener = new Listener(act);
  listener.previous = ring.previous;
  listener.next = ring;
  ring.previous.next = listener;
  ring.previous = listener;
  return listener;
}

/** For a signal of the kernel's own that one call after another listens to. */
export function sharedController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  ringOf(controller.signal, true);
  return controller;
}
