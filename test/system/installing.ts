// What it takes to meet Glovebox as its users do: a package, and a shell that knows nothing of the clone.
import { execFile } from "node:child_process";
import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { folder, ROOT } from "../support/files.ts";

/** A user's variables, with `node` first on the path. */
export function userEnv(node, more = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_)|VITEST|INIT_CWD$)/.test(name));
  const path = process.env.PATH.split(delimiter).filter((dir) => !dir.includes("node_modules"));
  const bin = folder();
  symlinkSync(node, join(bin, "node"));
  const env = { ...Object.fromEntries(inherited), PATH: [bin, ...path].join(delimiter), NO_COLOR: "1", ...more };
  delete env.npm_config_local_prefix;
  return env;
}

/** Runs programs as a user's shell would. */
export function shell(node, more = {}) {
  const env = userEnv(node, more);
  return (cwd, program, ...args) =>
    new Promise((resolve, reject) => {
      execFile(program, args, { cwd, env }, (error, stdout) =>
        error ? reject(new Error(`${error.message}${stdout}`)) : resolve(stdout),
      );
    });
}

/** From a copy, since packing builds dist/ anew and other tests are using it. */
export async function packCopy() {
  const copy = folder();
  const run = shell(process.execPath);
  const script = `git ls-files -zco --exclude-standard | tar -c --null -T - | tar -x -C "$0" && cd "$0" &&
    git init -q && git add -A && git -c user.name=Tests -c user.email=tests@localhost commit -qm Copy`;
  await run(ROOT, "sh", "-c", script, copy);
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const [{ filename }] = JSON.parse(await run(copy, "npm", "pack", "--json"));
  return { tarball: join(copy, filename), gitUrl: `git+file://${copy}` };
}
