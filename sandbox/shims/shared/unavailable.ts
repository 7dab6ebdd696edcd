// Modules that need authority. Packages probe for them, so they load, and fail only when used.
import { coded, withLazy } from "./define.ts";
import { refusal, refusing, withRefusals } from "./refusal.ts";

type Exports = Record<string, unknown>;

const constants = (name: string) => host.native("builtin.constants", name) as Exports;

/** http2-wrapper, which got imports, wraps a stream in one as it loads, only to find one of Node's inner classes. */
class TLSSocket {
  _handle = { _parentWrap: { constructor: refusing("tls.TLSSocket") } };
  connect = refusing("tls.TLSSocket");
}

/** The parts that need no authority. */
const HARMLESS: Record<string, () => Exports> = {
  fs: () => {
    const realpath = (name: string) => Object.assign(refusing(name), { native: refusing(name) });
    const own = { ...constants("fs"), realpath: realpath("fs.realpath"), realpathSync: realpath("fs.realpathSync") };
    return withLazy(own, { promises: () => unavailable("fs/promises") });
  },
  dns: () => withLazy({}, { promises: () => unavailable("dns/promises") }),
  constants: () => constants("constants"),
  http2: () => constants("http2"),
  net: () => {
    const isIP = (input: unknown) => host.native("url.ipVersion", `${input}`);
    return { isIP, isIPv4: (input: unknown) => isIP(input) === 4, isIPv6: (input: unknown) => isIP(input) === 6 };
  },
  tls: () => ({ TLSSocket }),
  tty: () => ({ isatty: () => false }),
  worker_threads: () => ({
    ...{ isMainThread: true, threadId: 0, parentPort: null, MessageChannel, MessagePort },
    // undici calls it as it loads, and many clients import undici only in case of a proxy.
    markAsUncloneable() {},
  }),
};

const made = new Map<string, Exports>();

export function unavailable(name: string): Exports {
  if (!host.native("builtin.exists", name)) throw coded(new Error(`Cannot find module '${name}'`), "MODULE_NOT_FOUND");
  let exports = made.get(name);
  if (!exports) {
    exports = withRefusals(name, HARMLESS[name]?.() ?? {});
    if (name.endsWith("/promises")) {
      for (const key of Object.keys(exports)) exports[key] = () => Promise.reject(refusal(`${name}.${key}`));
    }
    made.set(name, exports);
  }
  return exports;
}
