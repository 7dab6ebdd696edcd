// The first code in every isolate. It joins the guest and the shims to the process outside.
import type { ErrorCode } from "../../../src/errors.ts";
import type { BundleFunction } from "../../../src/protocol/bundle.ts";
import { isAnswer, NO_CALL } from "../../../src/protocol/messages.ts";
import { Guest } from "../../guest/guest.ts";
import { installShims } from "../../shims/index.ts";
import type { Inside, NativeOutcome, Outside } from "../crossing.ts";

const ERRORS: Record<string, ErrorConstructor> = { Error, TypeError, RangeError, SyntaxError };

function unwrap(outcome: NativeOutcome): unknown {
  if (!("error" in outcome)) return outcome.value;
  const { name, message, code } = outcome.error;
  const Class = ERRORS[name];
  if (!Class) throw new DOMException(message, name);
  throw Object.assign(new Class(message), code === undefined ? {} : { code });
}

/** Functions can cross only as arguments, so those of `Outside` come one by one, after a list of their names. */
export function boot(setup: string, names: string, ...functions: unknown[]): Inside {
  const outside = Object.fromEntries(
    names.split(",").map((name, index) => [name, functions[index]]),
  ) as unknown as Outside;
  const realm = globalThis as { gc?: () => void };
  const { gc } = realm;
  // A plugin may replace the global with a library that itself waits on these natives.
  const NativePromise = Promise;
  realm.gc = undefined;

  const timers = new Map<number, () => void>();
  const tickets = new Map<number, (outcome: NativeOutcome) => void>();
  let lastId = 0;
  let current = NO_CALL;
  let liveCalls = 0;
  let held: unknown;

  function evaluate(chunk?: string): unknown {
    const problem = outside.evaluate(chunk);
    if (problem !== undefined) throw new SyntaxError(problem);
    return held;
  }

  function setTimer(callback: () => void, delayMs: number, call = current): number {
    timers.set(++lastId, callback);
    outside.setTimer(lastId, delayMs, call);
    return lastId;
  }

  const guest: Guest = new Guest(
    {
      send(message) {
        if (isAnswer(message)) liveCalls--;
        outside.send(...message);
      },
      bundle: () => evaluate() as BundleFunction,
      require: (name) => shims.require(name),
      currentCall: () => current,
      later: (call, delayMs) => new NativePromise((resolve) => setTimer(resolve, delayMs, call)),
      started: outside.started,
    },
    JSON.parse(setup),
  );

  const shims = installShims({
    evaluate,
    native: (name, ...args) => unwrap(outside.native(name, args)),
    nativeAsync: (name, ...args) =>
      new NativePromise<NativeOutcome>((resolve) => {
        tickets.set(++lastId, resolve);
        outside.nativeAsync(lastId, name, args);
      }).then(unwrap),
    log: (level, text) => guest.log(level, text),
    setTimer: (callback, delayMs) => setTimer(callback, delayMs),
    clearTimer(timer) {
      if (timers.delete(timer)) outside.clearTimer(timer);
    },
    fetch: (request) => guest.fetch(request),
  });

  return {
    begin(call, head, inputs) {
      // The process has ended the timers of earlier calls; their callbacks go here.
      if (liveCalls++ === 0) timers.clear();
      current = call;
      void guest.begin(call, head, inputs);
    },
    reply(call, request, text, bytes) {
      current = call;
      guest.reply(call, request, text, bytes);
    },
    cancel(call, code) {
      current = call;
      guest.cancel(call, code as ErrorCode);
    },
    forget(call) {
      guest.forget(call);
    },
    fire(call, timer) {
      current = call;
      const callback = timers.get(timer);
      timers.delete(timer);
      callback?.();
    },
    settle(call, ticket, outcome) {
      current = call;
      tickets.get(ticket)?.(outcome);
      tickets.delete(ticket);
    },
    stop(call) {
      current = call;
      void guest.stop().then(() => outside.stopped());
    },
    hold(value) {
      held = value;
    },
    collectGarbage: () => gc?.(),
  };
}
