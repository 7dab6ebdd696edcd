import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers";
import promises from "node:timers/promises";

export interface TimerHost {
  currentCall(): number;
  /** A timer of that call is due. Calls that have ended are answered first, which may end the timer after all. */
  enter(call: number): void;
  hasCalls(): boolean;
}

type Callback = (...args: unknown[]) => void;
type Start = (callback: Callback, ...rest: unknown[]) => Disposable;

const never = () => new Promise<never>(() => {});

/** Makes Node's timers, global and imported, such that they can be ended. Gives the function that ends them all. */
export function installTimers(host: TimerHost): () => void {
  const pending = new Set<Disposable>();
  let era = 0;

  /** Made when a timer is set, and asked when it is due. */
  function permit(): () => boolean {
    const call = host.currentCall();
    const born = era;
    return () => {
      host.enter(call);
      return born === era && host.hasCalls();
    };
  }

  function starter(start: Start, repeats: boolean): Start {
    const wrapped: Start = (callback, ...rest) => {
      if (typeof callback !== "function") return start(callback, ...rest);
      const mayFire = permit();
      function fire(this: unknown, ...args: unknown[]): void {
        if (!repeats) pending.delete(timer);
        if (mayFire()) callback.apply(this, args);
        else timer[Symbol.dispose]();
      }
      const timer = start(fire, ...rest);
      pending.add(timer);
      return timer;
    };
    // Its name, and the form that `util.promisify` gives.
    const { prototype: _, ...properties } = Object.getOwnPropertyDescriptors(start);
    return Object.defineProperties(wrapped, properties as PropertyDescriptorMap);
  }

  function clearer(clear: (timer: never) => void): (timer: Disposable) => void {
    return (timer) => {
      pending.delete(timer);
      clear(timer as never);
    };
  }

  // An ended timer never settles. If it rejected, a loop that catches errors would spin.
  function promised(start: (...args: never[]) => Promise<unknown>) {
    return async (...args: never[]) => {
      const mayFire = permit();
      const value = await start(...args);
      return mayFire() ? value : never();
    };
  }

  const withCallbacks = {
    setTimeout: starter(timers.setTimeout as unknown as Start, false),
    setInterval: starter(timers.setInterval as unknown as Start, true),
    setImmediate: starter(timers.setImmediate as unknown as Start, false),
    clearTimeout: clearer(timers.clearTimeout),
    clearInterval: clearer(timers.clearInterval),
    clearImmediate: clearer(timers.clearImmediate),
  };
  Object.assign(globalThis, withCallbacks);
  Object.assign(timers, withCallbacks);

  const { scheduler, setInterval: ticks } = promises;
  Object.assign(scheduler, {
    wait: promised(scheduler.wait.bind(scheduler)),
    yield: promised(scheduler.yield.bind(scheduler)),
  });
  Object.assign(promises, {
    setTimeout: promised(promises.setTimeout),
    setImmediate: promised(promises.setImmediate),
    async *setInterval(...args: Parameters<typeof ticks>) {
      const mayFire = permit();
      for await (const value of ticks(...args)) {
        if (!mayFire()) break;
        yield value;
      }
      await never();
    },
  });
  syncBuiltinESMExports();

  return () => {
    era++;
    if (pending.size === 0) return;
    for (const timer of pending) timer[Symbol.dispose]();
    pending.clear();
  };
}
