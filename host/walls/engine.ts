import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { messageOf } from "../../src/errors.ts";
import { cacheDir, PACKAGE_ROOT } from "../store/layout.ts";
import { packageFolders } from "./package-folders.ts";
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

export interface NodeCandidate {
  node: string;
  source: string;
}

/** A part that `glovebox setup` installs. The path is a link, made only once the part is whole. */
export function privatePart(name: "node" | "isolated-vm" | "bubblewrap"): string {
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

const TRIAL = `
try {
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
    loader: require.resolve("node-gyp-build/package.json", { paths: [dir] }),
    objects: process.report.getReport().sharedObjects,
  }));
} catch (error) {
  console.error(error.message.split("\\n")[0]);
  process.exitCode = 1;
}`;

interface TrialReport {
  node: string;
  version: string;
  loader: string;
  objects: string[];
}

/** The first Node that really starts an isolate, or else why each one does not. */
export async function tryEngines(nodes: NodeCandidate[], isolatedVms: string[]): Promise<Engine | string[]> {
  const problems: string[] = [];
  for (const { node, source } of nodes) {
    if (isolatedVms.length === 0) problems.push(`${node} (${source}): isolated-vm is not installed`);
    for (const isolatedVm of isolatedVms) {
      try {
        const printed = await run(node, ["--no-node-snapshot", "-e", TRIAL, isolatedVm], { env: {}, timeout: 60_000 });
        const report = JSON.parse(printed) as TrialReport;
        return {
          node: report.node,
          version: report.version,
          isolatedVm,
          source,
          addonLoader: dirname(report.loader),
          libraries: report.objects.filter((path) => path.startsWith("/") && !path.endsWith(".node")),
        };
      } catch (error) {
        problems.push(`${node} (${source}): ${messageOf(error)}`);
      }
    }
  }
  return problems;
}
