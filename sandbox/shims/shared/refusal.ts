import { coded } from "./define.ts";

const INSTEAD: [modules: RegExp, advice: string][] = [
  [/^fs/, "Use ctx.files or ctx.asset"],
  [/^(net|tls|dgram|dns|http)/, "Use fetch, WebSocket or http.request, which go through the kernel as ctx does"],
  [/^child_process/, "Use ctx.exec"],
  [/^sqlite/, "Use ctx.db"],
];

/** The error for a part of Node that an isolate lacks, such as `fs.readFileSync`. */
export function refusal(name: string): Error {
  const advice = INSTEAD.find(([modules]) => modules.test(name))?.[1];
  const fix = `${advice ? `${advice}, or set` : "Set"} "runtime: worker" in the manifest for Node's own API.`;
  return coded(new Error(`${name} is not available in an isolate. ${fix}`), "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM");
}

/** A function, or a class, that can be imported, wrapped and extended, but throws when it is used. */
export function refusing(name: string): () => never {
  return function refuse() {
    throw refusal(name);
  };
}

/** Fills the gaps in a shim, so that what it lacks fails with advice and not as `undefined`. */
export function withRefusals<Shim extends object>(module: string, shim: Shim): Shim {
  for (const name of host.native("builtin.functions", module) as string[]) {
    if (!(name in shim)) Object.assign(shim, { [name]: refusing(`${module}.${name}`) });
  }
  return shim;
}
