import { coded, tag } from "../shared/define.ts";
import { type Listener, listeners } from "../shared/listeners.ts";

const STOPPED = Symbol("stopped");

/** As in Node, targets form no tree, so nothing bubbles. */
export class Event {
  static readonly NONE = 0;
  static readonly CAPTURING_PHASE = 1;
  static readonly AT_TARGET = 2;
  static readonly BUBBLING_PHASE = 3;

  readonly type: string;
  readonly bubbles: boolean;
  readonly cancelable: boolean;
  readonly composed: boolean;
  readonly isTrusted = false;
  readonly timeStamp = performance.now();
  defaultPrevented = false;
  cancelBubble = false;
  eventPhase = Event.NONE;
  target: EventTarget | null = null;
  currentTarget: EventTarget | null = null;
  declare [STOPPED]?: boolean;

  constructor(type: string, init?: EventInit) {
    if (type === undefined) throw coded(new TypeError('The "type" argument must be specified'), "ERR_MISSING_ARGS");
    this.type = `${type}`;
    this.bubbles = Boolean(init?.bubbles);
    this.cancelable = Boolean(init?.cancelable);
    this.composed = Boolean(init?.composed);
  }

  get srcElement(): EventTarget | null {
    return this.target;
  }

  get returnValue(): boolean {
    return !this.defaultPrevented;
  }

  preventDefault(): void {
    if (this.cancelable) this.defaultPrevented = true;
  }

  stopPropagation(): void {
    this.cancelBubble = true;
  }

  stopImmediatePropagation(): void {
    this.cancelBubble = true;
    this[STOPPED] = true;
  }

  composedPath(): EventTarget[] {
    return this.currentTarget ? [this.currentTarget] : [];
  }
}

export class CustomEvent extends Event {
  readonly detail: unknown;

  constructor(type: string, init?: CustomEventInit) {
    super(type, init);
    this.detail = init?.detail ?? null;
  }
}

export class MessageEvent extends Event {
  readonly data: unknown;
  readonly origin: string;
  readonly lastEventId: string;
  readonly ports: readonly unknown[];

  constructor(type: string, init?: MessageEventInit) {
    super(type, init);
    this.data = init?.data ?? null;
    this.origin = init?.origin ?? "";
    this.lastEventId = init?.lastEventId ?? "";
    this.ports = init?.ports ?? [];
  }
}

export class ErrorEvent extends Event {
  constructor(type: string, init?: ErrorEventInit) {
    super(type, init);
    const { message = "", filename = "", lineno = 0, colno = 0, error } = init ?? {};
    Object.assign(this, { message, filename, lineno, colno, error });
  }
}

export class CloseEvent extends Event {
  constructor(type: string, init?: CloseEventInit) {
    super(type, init);
    const { code = 0, reason = "", wasClean = false } = init ?? {};
    Object.assign(this, { code, reason, wasClean });
  }
}

export class PromiseRejectionEvent extends Event {
  constructor(type: string, init: PromiseRejectionEventInit) {
    super(type, init);
    Object.assign(this, { promise: init.promise, reason: init.reason });
  }
}

type Options = boolean | AddEventListenerOptions | null;

const captures = (options?: Options) => Boolean(typeof options === "object" ? options?.capture : options);

function listenersOf(target: object, type: string): Listener[] {
  const types = listeners.get(target) ?? new Map<string, Listener[]>();
  const list = types.get(`${type}`) ?? [];
  listeners.set(target, types.set(`${type}`, list));
  return list;
}

function remove(list: Listener[], listener: Listener | undefined): void {
  if (!listener || listener.removed) return;
  listener.removed = true;
  list.splice(list.indexOf(listener), 1);
}

export class EventTarget {
  addEventListener(type: string, callback: unknown, options?: Options): void {
    const { once = false, signal } = (typeof options === "object" && options) || {};
    const capture = captures(options);
    const list = listenersOf(this, type);
    if (!callback || signal?.aborted) return;
    if (list.some((known) => known.callback === callback && known.capture === capture)) return;
    const listener = { callback, capture, once, removed: false };
    list.push(listener);
    signal?.addEventListener("abort", () => remove(list, listener), { once: true });
  }

  removeEventListener(type: string, callback: unknown, options?: Options): void {
    const list = listenersOf(this, type);
    remove(
      list,
      list.find((known) => known.callback === callback && known.capture === captures(options)),
    );
  }

  dispatchEvent(event: Event): boolean {
    if (!(event instanceof Event)) {
      throw coded(new TypeError('The "event" argument must be an instance of Event.'), "ERR_INVALID_ARG_TYPE");
    }
    Object.assign(event, { target: this, currentTarget: this, eventPhase: Event.AT_TARGET });
    const list = listenersOf(this, event.type);
    for (const listener of [...list]) {
      if (event[STOPPED]) break;
      if (listener.removed) continue;
      if (listener.once) remove(list, listener);
      try {
        if (typeof listener.callback === "function") listener.callback.call(this, event);
        else (listener.callback as { handleEvent(event: Event): void }).handleEvent(event);
      } catch (error) {
        // Reported as unhandled, and the other listeners still run.
        Promise.reject(error);
      }
    }
    Object.assign(event, { currentTarget: null, eventPhase: Event.NONE });
    return !event.defaultPrevented;
  }
}

tag(Event, CloseEvent, CustomEvent, MessageEvent, ErrorEvent, PromiseRejectionEvent, EventTarget);
