import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { folder, ROOT, writeFiles } from "../support/files.ts";
import { cli } from "../support/kernel.ts";

/** A folder to work in, and the command line there with a data folder of its own. */
export function workplace(files = {}) {
  const cwd = folder(files);
  const dataDir = join(folder(), "data");
  const env = { GLOVEBOX_DATA_DIR: dataDir };
  return { cwd, dataDir, env, glovebox: (...args) => cli(args, { cwd, env }), hasData: () => existsSync(dataDir) };
}

/** The compiler's complaints about a folder, with Glovebox's sources in place of the package. */
export function typeErrors(dir) {
  const paths = {
    "glovebox/sdk": [join(ROOT, "src/sdk/index.ts")],
    "glovebox/testing": [join(ROOT, "host/testing/index.ts")],
    vitest: [join(ROOT, "node_modules/vitest/dist/index.d.ts")],
  };
  const compilerOptions = { paths, typeRoots: [join(ROOT, "node_modules/@types")] };
  const config = { extends: join(ROOT, "tsconfig.json"), compilerOptions, include: ["."], exclude: [] };
  writeFiles(dir, { "check.json": JSON.stringify(config), "package.json": '{"type":"module"}' });
  return new Promise((resolve) => {
    execFile(
      join(ROOT, "node_modules/.bin/tsc"),
      ["-p", "check.json", "--singleThreaded"],
      { cwd: dir },
      (error, stdout) => resolve(stdout.match(/^\S.*/gm) ?? (error ? [error.message] : [])),
    );
  });
}
