// The first code in every isolate. It joins the guest and the shims to the process outside.
import type { ErrorCode } from "../../../src/errors.ts";
import type { BundleFunction } from "../../../src/protocol/bundle.ts";
import { isAnswer } from "../../../src/protocol/messages.ts";
import { Guest } from "../../guest/guest.ts";
import { installShims } from "../../shims/index.ts";
import type { Inside, NativeOutcome, Outside } from "../crossing.ts";
import { CurrentCall } from "./current-call.ts";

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
  // biome-ignore lint/security/noGlobalEval: it runs only the shims' own text, inside the isolate.
  const runScript = eval;
  realm.gc = undefined;

  const timers = new Map<number, { owner: number; callback(): void }>();
  const tickets = new Map<number, { owner: number; resolve(outcome: NativeOutcome): void }>();
  let lastId = 0;
  const current = new CurrentCall();
  let held: unknown;

  function evaluate(chunk?: string): unknown {
    const { problem, script } = outside.evaluate(chunk);
    if (problem !== undefined) throw new SyntaxError(problem);
    return script === undefined ? held : runScript(script);
  }

  function setTimer(callback: () => void, delayMs: number, owner = current.id): number {
    timers.set(++lastId, { owner, callback });
    outside.setTimer(lastId, delayMs, owner);
    return lastId;
  }

  const guest: Guest = new Guest(
    {
      send(message) {
        if (isAnswer(message)) current.end(message[1]);
        outside.send(...message);
      },
      bundle: () => evaluate() as BundleFunction,
      require: (name) => shims.require(name),
      currentCall: () => current.id,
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
        tickets.set(++lastId, { owner: current.id, resolve });
        outside.nativeAsync(lastId, name, args);
      }).then(unwrap),
    log: (level, text) => guest.log(level, text),
    setTimer: (callback, delayMs) => setTimer(callback, delayMs),
    clearTimer(timer) {
      if (timers.delete(timer)) outside.clearTimer(timer);
    },
    fetch: (request) => guest.fetch(request),
    exchange: (head) => guest.exchange(head),
  });

  return {
    begin(call, texts) {
      // The process has ended the timers of earlier calls; their callbacks go here.
      if (current.live === 0 && timers.size > 0) timers.clear();
      current.begin(call);
      void guest.begin(call, texts[0], texts[1]);
    },
    reply(call, request, texts, bytes) {
      current.enter(call);
      guest.reply(call, request, texts[0], bytes);
    },
    cancel(call, code) {
      current.enter(call);
      guest.cancel(call, code as ErrorCode);
    },
    forget(call) {
      current.enter(call);
      guest.forget(call);
    },
    fire(_call, timer) {
      const due = timers.get(timer);
      if (!due) return;
      timers.delete(timer);
      current.enter(due.owner);
      due.callback();
    },
    settle(_call, ticket, outcome) {
      const due = tickets.get(ticket);
      if (!due) return;
      tickets.delete(ticket);
      current.enter(due.owner);
      due.resolve(outcome);
    },
    stop(call) {
      current.enter(call);
      void guest.stop().then(() => outside.stopped());
    },
    hold(value) {
      held = value;
    },
    ownerOfTurn: () => current.ofTurn,
    collectGarbage: () => gc?.(),
  };
}
