// Most packages want only `inherits` or `promisify`, so the heavy parts load when they are read.
import { coded, withLazy } from "../shared/define.ts";
import { withRefusals } from "../shared/refusal.ts";

type Callable = (this: unknown, ...args: unknown[]) => unknown;

const CUSTOM = Symbol.for("nodejs.util.promisify.custom");
const inspector = () => require<typeof import("../shared/inspect.ts")>("../shared/inspect.ts");

function checked(original: Callable): void {
  if (typeof original === "function") return;
  throw coded(new TypeError('The "original" argument must be of type function.'), "ERR_INVALID_ARG_TYPE");
}

function promisify(original: Callable & { [CUSTOM]?: Callable }): Callable {
  checked(original);
  if (original[CUSTOM]) return original[CUSTOM];
  function promised(this: unknown, ...args: unknown[]) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
    });
  }
  return Object.defineProperties(promised, {
    ...Object.getOwnPropertyDescriptors(original),
    [CUSTOM]: { value: promised },
  });
}

function callbackify(original: Callable): Callable {
  checked(original);
  return function (...args) {
    const done = args.pop() as Callable;
    const falsy = (reason: unknown) =>
      Object.assign(coded(new Error("Promise was rejected with falsy value"), "ERR_FALSY_VALUE_REJECTION"), { reason });
    (original.apply(this, args) as Promise<unknown>).then(
      (value) => queueMicrotask(() => done.call(this, null, value)),
      (error) => queueMicrotask(() => done.call(this, error || falsy(error))),
    );
  };
}

function deprecate(original: Callable, message: string): Callable {
  let warned = false;
  function deprecated(this: unknown, ...args: unknown[]) {
    if (!warned) host.log("warn", `DeprecationWarning: ${message}`);
    warned = true;
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  }
  if (original.prototype) deprecated.prototype = original.prototype;
  return Object.setPrototypeOf(deprecated, original);
}

function inherits(child: Callable, parent: Callable): void {
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

// NODE_DEBUG is never set, and a log is no terminal, so these have nothing to add.
const debuglog = () => Object.assign(() => {}, { enabled: false });
const styleText = (_format: unknown, text: string) => text;

const util = {
  promisify: Object.assign(promisify, { custom: CUSTOM }),
  callbackify,
  deprecate,
  inherits,
  debuglog,
  debug: debuglog,
  styleText,
  isArray: Array.isArray,
  _extend: Object.assign,
  toUSVString: (value: unknown) => `${value}`.toWellFormed(),
};

export default withRefusals(
  "util",
  withLazy(util, {
    inspect: () => inspector().inspect,
    format: () => inspector().format,
    formatWithOptions: () => inspector().formatWithOptions,
    stripVTControlCharacters: () => inspector().stripVTControlCharacters,
    isDeepStrictEqual: () => require<{ isDeepStrictEqual: unknown }>("../shared/equality.ts").isDeepStrictEqual,
    types: () => require("./util-types.ts"),
    TextEncoder: () => require<typeof import("../web/text.ts")>("../web/text.ts").TextEncoder,
    TextDecoder: () => require<typeof import("../web/text.ts")>("../web/text.ts").TextDecoder,
  }),
);
