import { onTestFinished } from "vitest";

/**
 * A clock that runs as usual, and that the test can also put forward. So a limit can be too long for a slow machine
 * to reach, and still pass at once when the test has seen what must come first. Call it before opening the kernel.
 * It moves `performance.now()` and the global `setTimeout`, in this process alone.
 */
export function testClock() {
  const real = { setTimeout, clearTimeout };
  const realNow = performance.now.bind(performance);
  const timers = new Map();
  let ahead = 0;

  performance.now = () => realNow() + ahead;
  globalThis.clearTimeout = (timer) => {
    timers.delete(timer);
    real.clearTimeout(timer);
  };
  globalThis.setTimeout = (callback, ms = 0, ...args) => {
    const fire = () => {
      clearTimeout(timer);
      callback(...args);
    };
    const timer = real.setTimeout(fire, ms);
    timers.set(timer, { ms, dueAt: performance.now() + ms, fire });
    return timer;
  };
  onTestFinished(() => {
    delete performance.now;
    Object.assign(globalThis, real);
  });

  return {
    skip(ms: number) {
      ahead += ms;
      const now = performance.now();
      for (const { dueAt, fire } of timers.values()) if (dueAt <= now) fire();
    },
    /** Whether a timer of just this length is running. */
    hasTimer: (length: number) => [...timers.values()].some(({ ms }) => ms === length),
  };
}
