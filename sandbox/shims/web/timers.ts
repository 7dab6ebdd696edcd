import { coded } from "../shared/define.ts";

type Callback = (...args: unknown[]) => void;

const MAX_DELAY_MS = 2 ** 31 - 1;

/** Only timers that were turned into numbers, so that the rest can be collected. */
const byNumber = new Map<number, Timeout>();
let lastNumber = 0;

function checked(callback: Callback): Callback {
  if (typeof callback === "function") return callback;
  throw coded(new TypeError('The "callback" argument must be of type function.'), "ERR_INVALID_ARG_TYPE");
}

const ticks: (() => void)[] = [];
let isYielding = false;

function runTicks(): void {
  while (ticks.length > 0) {
    for (const tick of ticks.splice(0)) {
      try {
        tick();
      } catch (error) {
        Promise.reject(error);
      }
    }
  }
}

/** As in Node, ticks run as soon as a timer's callback returns, or else when no promise is left to run. */
export function nextTick(callback: Callback, ...args: unknown[]): void {
  checked(callback);
  ticks.push(() => callback(...args));
  if (isYielding) return;
  isYielding = true;
  void host.nativeAsync("yield").then(() => {
    isYielding = false;
    runTicks();
  });
}

class Timeout {
  readonly #run: () => void;
  readonly #delayMs: number;
  readonly #repeats: boolean;
  #hostId: number | undefined;
  #number = 0;
  #closed = false;
  #referenced = true;

  constructor(callback: Callback, args: unknown[], delayMs: number, repeats: boolean) {
    checked(callback);
    this.#run = () => Reflect.apply(callback, this, args);
    this.#delayMs = delayMs;
    this.#repeats = repeats;
    this.refresh();
  }

  refresh(): this {
    if (this.#closed) return this;
    if (this.#hostId !== undefined) host.clearTimer(this.#hostId);
    if (this.#number) byNumber.set(this.#number, this);
    this.#hostId = host.setTimer(() => {
      this.#hostId = undefined;
      if (this.#repeats) this.refresh();
      else byNumber.delete(this.#number);
      this.#run();
      runTicks();
    }, this.#delayMs);
    return this;
  }

  close(): this {
    if (this.#hostId !== undefined) host.clearTimer(this.#hostId);
    this.#hostId = undefined;
    this.#closed = true;
    byNumber.delete(this.#number);
    return this;
  }

  // No timer keeps a call alive, so the flag is only remembered.
  ref(): this {
    this.#referenced = true;
    return this;
  }

  unref(): this {
    this.#referenced = false;
    return this;
  }

  hasRef(): boolean {
    return this.#referenced;
  }

  [Symbol.toPrimitive](): number {
    this.#number ||= ++lastNumber;
    if (this.#hostId !== undefined) byNumber.set(this.#number, this);
    return this.#number;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

const clamped = (delay: unknown) => (Number(delay) >= 1 && Number(delay) <= MAX_DELAY_MS ? Number(delay) : 1);

export function setTimeout(callback: Callback, delay?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, args, clamped(delay), false);
}

export function setInterval(callback: Callback, delay?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, args, clamped(delay), true);
}

export function setImmediate(callback: Callback, ...args: unknown[]): Timeout {
  return new Timeout(callback, args, 0, false);
}

export function clearTimeout(timer: unknown): void {
  if (timer instanceof Timeout) timer.close();
  else if (typeof timer === "number" || typeof timer === "string") byNumber.get(Number(timer))?.close();
}

export { clearTimeout as clearImmediate, clearTimeout as clearInterval };

// An async function gives the engine's own promise, even after a package has replaced the global.
const settled = (async () => {})();

export function queueMicrotask(callback: () => void): void {
  checked(callback);
  settled.then(() => void callback());
}

for (const start of [setTimeout, setImmediate]) {
  Object.defineProperty(start, Symbol.for("nodejs.util.promisify.custom"), {
    get: () => require<Record<string, unknown>>("../node/timers-promises.ts")[start.name],
  });
}
