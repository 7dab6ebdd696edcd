// A wrapped server's own files: a copy in the data folder, named by its hash. Nothing here runs any of them.
import { createHash, randomUUID } from "node:crypto";
import { constants, createReadStream, existsSync, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../src/errors.ts";
import type { WrappedServer } from "../../src/formats/manifest.ts";
import { formatBytes, GiB, MiB } from "../../src/limits.ts";
import { isObject } from "../../src/values/json.ts";
import { printable } from "../../src/values/text.ts";
import { run } from "../jail/programs.ts";
import { holds } from "../store/files.ts";
import { serverFolder } from "../store/layout.ts";
import { sha256 } from "../store/part.ts";
import { ENTRY_BYTES } from "../store/usage.ts";
import { invalidPackage, quoted } from "./refusal.ts";

const NPM_SOURCE = /^npm:((?:@[\w~][\w.~-]*\/)?[\w~][\w.~-]*)@(\d+\.\d+\.\d+(?:-[\w.-]+)?)$/;
const NPM_FOLDER = "/server";
const INSTALL_TIMEOUT_MS = 10 * 60_000;
const SCRIPT = /\.([cm]?[jt]s|py)$/;
const MAX_BYTES = 4 * GiB;
const FILES_AT_ONCE = 16;

export type ServerFiles = Omit<WrappedServer, "env" | "only"> & { version?: string };

export interface ServerPlace {
  dataDir: string;
  id: string;
  /** What may not be copied. */
  isClosed(stats: Stats): boolean;
  /** Is given each small file that is copied, and throws if the server may not have it. */
  inspect(path: string, content: Buffer): void;
}

/** `words` are the arguments of an npm server, or the command and arguments of a folder's. */
export async function storeServer(source: string, words: string[], place: ServerPlace): Promise<ServerFiles> {
  const staging = serverFolder(place.dataDir, place.id, `staging-${randomUUID()}`);
  await fs.mkdir(staging, { recursive: true, mode: 0o700 });
  try {
    const found = await (source.startsWith("npm:") ? fromNpm : fromFolder)(source, words, staging, place);
    const target = serverFolder(place.dataDir, place.id, found.files);
    await fs.rename(staging, target).catch((error) => existsSync(target) || Promise.reject(error));
    return found;
  } finally {
    await fs.rm(staging, { recursive: true, force: true });
  }
}

/** Erases the copies that no installed version of the plugin uses. */
export async function sweepServers(dataDir: string, id: string, used: (string | undefined)[]): Promise<void> {
  const folder = serverFolder(dataDir, id, "");
  for (const name of await fs.readdir(folder).catch(() => [])) {
    if (!used.includes(name)) await fs.rm(join(folder, name), { recursive: true, force: true });
  }
  if (used.length === 0) await fs.rm(folder, { recursive: true, force: true });
}

async function fromNpm(source: string, args: string[], staging: string, place: ServerPlace): Promise<ServerFiles> {
  const [, name, version] = NPM_SOURCE.exec(source) ?? [];
  if (!name || !version) {
    const fix = "Write npm:NAME@1.2.3. This shows the latest: npm view NAME version";
    throw invalidPackage(`${quoted(source)} does not name a package at an exact version. ${fix}`);
  }
  await fs.writeFile(join(staging, "package.json"), JSON.stringify({ dependencies: { [name]: version } }));
  // A dependency from git is built as it is fetched, whatever --ignore-scripts says.
  const inert = ["--ignore-scripts", "--git=/bin/false", "--install-links=false", "--bin-links=false"];
  const plain = ["--engine-strict=false", "--global=false", "--no-package-lock", "--no-audit", "--no-fund"];
  const options = { cwd: staging, env: process.env, timeout: INSTALL_TIMEOUT_MS };
  await run("npm", ["install", "--prefix", staging, "--loglevel=error", ...inert, ...plain], options).catch((error) => {
    throw invalidPackage(`npm could not install ${name}@${version}:\n${printable(messageOf(error))}`);
  });
  // It names the registry, and the same package must have one digest everywhere.
  await fs.rm(join(staging, "node_modules", ".package-lock.json"), { force: true });

  const home = join(staging, "node_modules", name);
  const { bin, main } = JSON.parse(await fs.readFile(join(home, "package.json"), "utf8"));
  const programs = isObject(bin) ? bin : { [basename(name)]: bin ?? main };
  const names = Object.keys(programs);
  const chosen = names.find((each) => each === basename(name)) ?? names.find((each) => /mcp/i.test(each)) ?? names[0];
  const script = await fileIn(staging, join(home, String(programs[chosen ?? ""])));
  if (!script)
    throw invalidPackage(`${name} has no program to run. Install it in a folder, and wrap that with its command.`);
  const start = (await fs.readFile(join(staging, script))).toString("latin1", 0, 100);
  const isNative = /^(\x7fELF|#!(?!.*\b(node|bun|tsx)\b))/.test(start);
  if (isNative) await fs.chmod(join(staging, script), 0o755);
  const command = [...(isNative ? [] : ["node"]), join(NPM_FOLDER, script)];
  const files = await hashTree(staging, undefined, place);
  return {
    source,
    version,
    files,
    folder: NPM_FOLDER,
    command,
    args,
    scriptFolder: dirname(script),
    interpreter: { folders: [], links: {} },
  };
}

async function fromFolder(source: string, words: string[], staging: string, place: ServerPlace): Promise<ServerFiles> {
  const folder = await fs.realpath(source).catch(() => undefined);
  if (!folder || !(await fs.stat(folder)).isDirectory()) {
    throw invalidPackage(`There is no folder at ${source}. Give the server's folder, or npm:NAME@VERSION.`);
  }
  if (words.length === 0) throw invalidPackage("Say how the server starts, after --, as in: -- python server.py");
  // The jail has the folder only under its real name, and no Node but the engine's.
  const given = resolve(source);
  const real = words.map((word) =>
    isAbsolute(word) && holds(given, word) ? join(folder, relative(given, word)) : word,
  );
  if (/^(\/.*\/)?node(js)?$/.test(real[0] as string) && !holds(folder, real[0] as string)) real[0] = "node";
  if (/^[^/]*=|^-/.test(real[0] as string))
    throw invalidPackage("The command must begin with a program. Set a variable with --env.");

  const scripts = await Promise.all(real.map((word) => fileIn(folder, resolve(folder, word))));
  const at = scripts.findIndex((script) => script !== undefined && SCRIPT.test(script));
  const [program = ""] = real;
  const places = program.includes("/") ? [program] : ["bin", ".venv/bin", "venv/bin"].map((bin) => join(bin, program));
  const found = places.map((path) => resolve(folder, path)).find((path) => existsSync(path));
  const length = Math.max(at, 0) + 1;
  return {
    ...{ source: folder, folder, files: await hashTree(folder, staging, place) },
    ...{ command: real.slice(0, length), args: real.slice(length) },
    ...(at >= 0 && { scriptFolder: dirname(scripts[at] as string) }),
    interpreter: await pythonsBehind(found ? [found, join(dirname(found), "python")] : [], folder),
  };
}

/** The path within `root` of the plain file that `path` leads to, if that is inside. */
async function fileIn(root: string, path: string): Promise<string | undefined> {
  const [realRoot, real] = await Promise.all([root, path].map((each) => fs.realpath(each).catch(() => "")));
  const isInside = real && realRoot && holds(realRoot, real) && (await fs.stat(real)).isFile();
  return isInside ? relative(realRoot, real) : undefined;
}

/**
 * The Pythons outside `folder` that these programs are, or are links to. The links are the server's word, so only what
 * is a Python counts, and only its programs and libraries.
 */
async function pythonsBehind(programs: string[], folder: string): Promise<WrappedServer["interpreter"]> {
  const folders = new Set<string>();
  const links: Record<string, string> = {};
  const paths = new Set(programs);
  for (const path of paths) {
    const link = await fs.readlink(path).catch(() => undefined);
    if (link && paths.size < 40) paths.add(resolve(dirname(path), link));
    const named = dirname(dirname(path));
    const prefix = await fs.realpath(named).catch(() => "/");
    if (holds(folder, prefix)) continue;
    const versions = (await fs.readdir(join(prefix, "lib")).catch(() => [])).filter((name) => /^python3/.test(name));
    const marks = ["pyvenv.cfg", ...versions.map((name) => join("lib", name, "os.py"))];
    if (["/", "/usr", "/usr/local"].includes(prefix) || !marks.some((mark) => existsSync(join(prefix, mark)))) continue;
    for (const part of ["bin", "lib", "lib64", "pyvenv.cfg"])
      if (existsSync(join(prefix, part))) folders.add(join(prefix, part));
    if (named !== prefix) links[named] = prefix;
  }
  return { folders: [...folders], links };
}

/** Hashes names, links, contents and which files are programs. With `to`, it copies first, and hashes the copy. */
async function hashTree(root: string, to: string | undefined, { isClosed, inspect }: ServerPlace): Promise<string> {
  const lines: string[] = [];
  let bytes = 0;
  async function take(name: string): Promise<string[]> {
    const [from, target] = [join(root, name), join(to ?? root, name)];
    const stats = await fs.lstat(from);
    if (basename(name) === ".git" || (to && isClosed(stats))) return [];
    bytes += stats.size + ENTRY_BYTES;
    if (bytes > MAX_BYTES)
      throw invalidPackage(`The server's files pass ${formatBytes(MAX_BYTES)}. Give it a folder of its own.`);
    if (stats.isDirectory()) {
      if (to) await fs.mkdir(target, { recursive: true });
      return (await fs.readdir(from)).map((inner) => join(name, inner));
    }
    if (stats.isSymbolicLink()) {
      const link = await fs.readlink(from);
      if (to) await fs.symlink(link, target);
      lines.push(JSON.stringify([name, "link", link]));
    } else if (stats.isFile()) {
      const mode = stats.mode & 0o100 ? 0o755 : 0o644;
      const hash = createHash("sha256");
      if (stats.size <= MiB) {
        const content = await fs.readFile(from);
        if (to) inspect(from, content);
        if (to) await fs.writeFile(target, content, { mode });
        hash.update(content);
      } else {
        if (to) await fs.copyFile(from, target, constants.COPYFILE_FICLONE).then(() => fs.chmod(target, mode));
        await pipeline(createReadStream(target, { highWaterMark: MiB }), hash);
      }
      // Python uses its compiled files only while their sources have the same times.
      if (to && name.endsWith(".py")) await fs.utimes(target, stats.atime, stats.mtime);
      lines.push(JSON.stringify([name, mode, hash.digest("hex")]));
    }
    return [];
  }
  for (let waiting = ["."]; waiting.length > 0; ) {
    // All settle first, so that nothing is still being copied when a failure has the copy erased.
    for (const taken of await Promise.allSettled(waiting.splice(-FILES_AT_ONCE).map(take))) {
      if (taken.status === "fulfilled") waiting = waiting.concat(taken.value);
      else
        throw taken.reason.syscall
          ? invalidPackage(`The server's files cannot be copied: ${printable(taken.reason.message)}`)
          : taken.reason;
    }
  }
  return sha256(lines.sort().join("\n"));
}
