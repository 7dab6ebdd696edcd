import { readFileSync } from "node:fs";
import { join } from "node:path";
import type * as ivm from "isolated-vm";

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
