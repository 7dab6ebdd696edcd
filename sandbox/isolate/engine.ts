// isolated-vm, and the scripts that are compiled into its isolates.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import type * as ivm from "isolated-vm";
import { exposeGc } from "../process/memory.ts";

export type Engine = typeof ivm;

export function loadEngine(path: string): Engine {
  const engine: Engine = createRequire(__filename)(path);
  exposeGc();
  return engine;
}

/**
 * A busy isolate's young generation grows to 10 MiB. That is quick for a few, but many would not fit, and would be
 * dropped and made again without end. The flag is put back at once, since compiled code is checked against it.
 */
export function newIsolate(engine: Engine, memoryLimit: number, isOneOfMany: boolean): ivm.Isolate {
  if (isOneOfMany) setFlagsFromString("--max-semi-space-size=1");
  try {
    return new engine.Isolate({ memoryLimit });
  } finally {
    if (isOneOfMany) setFlagsFromString("--max-semi-space-size=0");
  }
}

/** A script's text, with the compiled form that this process made of it. That form never leaves the process. */
export class Source {
  readonly #text: string;
  readonly #filename: string;
  #cachedData: ivm.ExternalCopy<ArrayBuffer> | undefined;
  #compiled = 0;

  constructor(text: string, filename: string) {
    this.#text = text;
    this.#filename = filename;
  }

  /** For `eval`, under the same name in stacks. */
  get script(): string {
    return `${this.#text}\n//# sourceURL=${this.#filename}`;
  }

  /** The script's value, as a reference that stays outside the isolate. */
  evaluate(isolate: ivm.Isolate, context: ivm.Context): ivm.Reference {
    // Caching costs time and memory, which a process with one instance would never win back.
    const produceCachedData = ++this.#compiled === 2;
    const script: ivm.Script & ivm.CachedDataResult = isolate.compileScriptSync(this.#text, {
      filename: this.#filename,
      cachedData: this.#cachedData,
      produceCachedData,
    });
    this.#cachedData ??= script.cachedData;
    return script.runSync(context, { reference: true, release: true });
  }
}

const built = new Map<string, Source>();

function readBuilt(path: string): string {
  try {
    return readFileSync(join(__dirname, "..", `${path}.js`), "utf8");
  } catch {
    // Node's own message would show the plugin a path of the host.
    throw new Error(`Glovebox's file ${path}.js cannot be read. Install Glovebox again.`);
  }
}

function builtSource(path: string): Source {
  let source = built.get(path);
  if (!source) {
    source = new Source(readBuilt(path), `glovebox:${path}`);
    built.set(path, source);
  }
  return source;
}

export function bootSource(): Source {
  return builtSource("isolate");
}

export function shimSource(chunk: string): Source {
  if (!/^[\w-]+$/.test(chunk)) throw new Error("There is no such shim.");
  return builtSource(`shims/${chunk}`);
}
