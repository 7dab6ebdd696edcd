// Compiling the command line takes longer than most commands do, so V8's code is kept between runs. Node's own
// compile cache needs Node 22, and holds only a file's top level. This one holds every function that has run.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { cacheDir } from "../store/layout.ts";

const MAX_FILES = 32;

/** Runs a bundle whose value is a function of `require` and its own address. A cache that fails costs only time. */
export function runCompiled(program: string, use: string): void {
  // V8 compares only the source's length, so the name has to tell one build from another.
  const { dev, ino, size, ctimeMs } = statSync(program);
  // No plugin can be granted the cache folder, which also holds the engine.
  const folder = join(cacheDir(), "code");
  const file = join(folder, [use, process.version, process.arch, dev, ino, size, ctimeMs].join("-"));
  let cachedData: Buffer | undefined;
  try {
    cachedData = readFileSync(file);
  } catch {}

  // The build leaves only ASCII in it. Read as Latin-1, it needs no decoding and stays outside the heap.
  const script = new Script(readFileSync(program, "latin1"), { filename: program, cachedData });
  if (!cachedData || script.cachedDataRejected) {
    // A long run would otherwise drop the code that it started with, and leave a cache without it.
    setFlagsFromString("--no-flush-bytecode");
    process.once("exit", (status) => {
      // V8 takes a cache only under the flags that it was made with.
      setFlagsFromString("--flush-bytecode");
      try {
        // A command that failed may have run little of its code.
        if (status === 0) keep(folder, file, script.createCachedData());
      } catch {}
    });
  }
  script.runInThisContext()(createRequire(program), pathToFileURL(program).href);
}

function keep(folder: string, file: string, code: Buffer): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}`;
  // V8 has no checksum, so a file gets its name only once it is whole on the disk.
  writeFileSync(draft, code, { mode: 0o600, flag: "wx", flush: true });
  renameSync(draft, file);
  const kept = readdirSync(folder).map((name) => ({ name, time: statSync(join(folder, name)).mtimeMs }));
  for (const { name } of kept.sort((a, b) => b.time - a.time).slice(MAX_FILES)) rmSync(join(folder, name));
}
