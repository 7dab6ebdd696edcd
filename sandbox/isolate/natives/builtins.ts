// Facts about Node's modules, for the shims that stand in for them: names and constants, never a function.
import { builtinModules } from "node:module";
import { type Natives, nodeZlib, oneOf } from "./native.ts";

const load = (name: string) => process.getBuiltinModule(`node:${name}`) as Record<string, unknown>;

/** Loading any other would print a warning, or start something. */
const OUTLINED = (
  "async_hooks child_process cluster console crypto dgram dns dns/promises fs fs/promises http http2 https module " +
  "net os perf_hooks readline readline/promises tls tty url util v8 vm worker_threads"
).split(" ");

/** Newer than Node 20, so packages check for them and have a fallback. A stand-in that throws would defeat that. */
const RECENT = (
  "argon2 argon2Sync decapsulate encapsulate convertProcessSignalToExitCode diff getCallSites getSystemErrorMessage " +
  "parseEnv setTraceSigInt enableCompileCache findPackageJSON flushCompileCache getCompileCacheDir registerHooks " +
  "getSourceMapsSupport setSourceMapsSupport stripTypeScriptTypes"
).split(" ");

const CONSTANTS = {
  constants: () => ({ ...(load("fs").constants as object) }),
  crypto: () => ({ constants: { ...(load("crypto").constants as object) } }),
  fs: () => ({ constants: load("fs").constants }),
  http: () => ({ METHODS: load("http").METHODS, STATUS_CODES: load("http").STATUS_CODES }),
  http2: () => ({ constants: load("http2").constants }),
  os: () => ({ constants: load("os").constants }),
  zlib: () => ({ ...nodeZlib().constants, constants: nodeZlib().constants, codes: load("zlib").codes }),
};

const names = () => builtinModules.map((name) => name.replace(/^node:/, ""));

function functionNames(name: string): string[] {
  // The one that still warns when loaded, and that a plugin has a way to replace.
  if (name === "sqlite") return ["DatabaseSync", "StatementSync", "backup"];
  if (!OUTLINED.includes(name)) return [];
  // Getters are not run. Those named like a class are Node's lazily loaded classes.
  return Object.entries(Object.getOwnPropertyDescriptors(load(name)))
    .filter(
      ([key, { value, get, enumerable }]) =>
        enumerable && (get ? /^[A-Z][a-z]/.test(key) : typeof value === "function"),
    )
    .map(([key]) => key)
    .filter((key) => !RECENT.includes(key));
}

export const builtinNatives: Natives = {
  "builtin.names": names,
  "builtin.exists": (name) => names().includes(name as string),
  "builtin.functions": (name) => functionNames(oneOf(name, names())),
  "builtin.constants": (name) => CONSTANTS[oneOf(name, Object.keys(CONSTANTS) as (keyof typeof CONSTANTS)[])](),
  "builtin.versions": () => ({ node: process.versions.node, v8: process.versions.v8 }),
};
