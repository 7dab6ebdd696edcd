import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { messageOf } from "../../src/errors.ts";
import { MiB } from "../../src/limits.ts";
import { cacheDir, PACKAGE_ROOT } from "../store/layout.ts";
import type { JailSpec, Mount } from "./bubblewrap.ts";
import { onPath, run } from "./programs.ts";

export const NODE_MAJOR = 24;
/** Also the oldest that is accepted: earlier ones have a known escape. */
export const ISOLATED_VM_VERSION = "7.0.2";

/** The Node that plugin processes run on. Every path is a real one. */
export interface Engine {
  node: string;
  version: string;
  /** The folder of the isolated-vm package. */
  isolatedVm: string;
  /** Where the Node came from, in words. */
  source: string;
  /** The folder of node-gyp-build, with which isolated-vm loads its binary. */
  addonLoader: string;
  /** The shared libraries of both, as the dynamic loader names them. */
  libraries: string[];
}

/** Where the engine is in a jail. No path says anything of the host. */
export const INSIDE = {
  node: "/engine/bin/node",
  isolatedVm: "/engine/node_modules/isolated-vm",
  addonLoader: "/engine/node_modules/node-gyp-build",
};

/** No file that a plugin process writes grows past this, its journal included. */
export const FILE_BYTES = 8 * MiB;
/** Unread sockets and pipes hold memory that does not count as resident. */
const OPEN_FILES = 256;

const ALPINE = "/etc/alpine-release";

/** A jail for one Node process, which sees only the engine and `mounts`. The caller adds the command. */
export function engineSpec(engine: Engine, mounts: Mount[] = []): Omit<JailSpec, "command"> {
  // A library that Node finds relative to itself moves with it. The system's own stay where the loader looks.
  const origin = `${dirname(engine.node)}/`;
  const place = (path: string) =>
    path.startsWith(origin) ? join(dirname(INSIDE.node), path.slice(origin.length)) : path;
  return {
    cwd: "/",
    variables: {},
    mounts: [
      { from: engine.node, to: INSIDE.node },
      ...engine.libraries.map((path) => ({ from: path, to: place(path) })),
      { from: engine.isolatedVm, to: INSIDE.isolatedVm },
      { from: engine.addonLoader, to: INSIDE.addonLoader },
      // By this file the loader of native modules picks those for musl.
      ...(existsSync(ALPINE) ? [{ from: ALPINE, to: ALPINE }] : []),
      ...mounts,
    ],
    network: { unixSockets: true },
    filter: "threads",
    limits: { openFiles: OPEN_FILES, fileBytes: FILE_BYTES },
  };
}

export interface NodeCandidate {
  node: string;
  source: string;
}

/** A part that `glovebox setup` installs. The path is a link, made only once the part is whole. */
export function privatePart(name: "node" | "isolated-vm" | "bubblewrap" | "python"): string {
  return resolve(cacheDir(), "engine", name);
}

/** In order of preference. */
export function nodeCandidates(): NodeCandidate[] {
  const candidates: NodeCandidate[] = [];
  const named = process.env.GLOVEBOX_NODE;
  if (named) candidates.push({ node: onPath(named) ?? resolve(named), source: "GLOVEBOX_NODE" });
  if (Number.parseInt(process.versions.node, 10) >= NODE_MAJOR) {
    candidates.push({ node: process.execPath, source: "the Node that runs Glovebox" });
  }
  const own = join(privatePart("node"), "bin", "node");
  if (existsSync(own)) candidates.push({ node: own, source: "the private engine" });
  return candidates;
}

export function isolatedVmCandidates(): string[] {
  return packageFolders("isolated-vm", PACKAGE_ROOT, [join(privatePart("isolated-vm"), "node_modules")]);
}

/** The real folders of a package, in the order in which the package in `importer` would find them, then `others`. */
export function packageFolders(name: string, importer: string, others: string[] = []): string[] {
  const beside = createRequire(join(importer, "package.json")).resolve.paths(name) ?? [];
  return [...beside, ...others]
    .map((dir) => join(dir, name))
    .filter((dir) => existsSync(join(dir, "package.json")))
    .map((dir) => realpathSync(dir));
}

const TRIAL = `
try {
  const path = require("node:path");
  const dir = process.argv[1];
  if (parseInt(process.versions.node) < ${NODE_MAJOR}) throw new Error("it is Node " + process.versions.node);
  const { version } = require(dir + "/package.json");
  if (version.localeCompare("${ISOLATED_VM_VERSION}", "en", { numeric: true }) < 0) {
    throw new Error("isolated-vm " + version + " is too old to be safe");
  }
  const { Isolate } = require(dir);
  new Isolate().createContextSync().evalSync("0");
  process.report.excludeNetwork = true;
  console.log(JSON.stringify({
    node: process.execPath,
    version: process.versions.node,
    addonLoader: path.dirname(require.resolve("node-gyp-build/package.json", { paths: [dir] })),
    libraries: process.report.getReport().sharedObjects.filter((file) => file[0] === "/" && !file.endsWith(".node")),
  }));
} catch (error) {
  console.error(error.message.split("\\n")[0]);
  process.exitCode = 1;
}`;

/** The first Node that really starts an isolate, or else why each one does not. */
export async function tryEngines(nodes: NodeCandidate[], isolatedVms: string[]): Promise<Engine | string[]> {
  const problems: string[] = [];
  for (const { node, source } of nodes) {
    if (isolatedVms.length === 0) problems.push(`${node} (${source}): isolated-vm is not installed`);
    for (const isolatedVm of isolatedVms) {
      try {
        const printed = await run(node, ["--no-node-snapshot", "-e", TRIAL, isolatedVm], { env: {}, timeout: 60_000 });
        return { ...JSON.parse(printed), isolatedVm, source };
      } catch (error) {
        problems.push(`${node} (${source}): ${messageOf(error)}`);
      }
    }
  }
  return problems;
}
