// How a Python plugin gets its process: a child of a warm parent, which sees one scope's workspace at most.
import { mkdtempSync } from "node:fs";
import { realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { satisfies } from "@renovatebot/pep440";
import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import { type Dependency, parseDependency } from "../../src/formats/dependency.ts";
import { MiB } from "../../src/limits.ts";
import { printable } from "../../src/values/text.ts";
import { closedPlaces } from "../authority/closed.ts";
import { Confined, findPython, type Jail, type PythonEnvironment, pythonSpec, type Walled } from "../jail/index.ts";
import { MAX_TASKS } from "../jail/watch.ts";
import { type Bundle, importsOf } from "../packages/index.ts";
import { type CallContext, pythonOf } from "../services/context.ts";
import { pythonJail } from "../services/exec/jail.ts";
import { gatewayFor, hasRoute, type LiveCalls } from "../services/network/route.ts";
import { MountedWorkspace, mayMountWorkspace, measureAfterCall } from "../services/stores/mounted.ts";
import { workspacesFolder } from "../services/stores/places.ts";
import type { Driver } from "./driver.ts";

/** In the folder that every child covers. */
const ALL_WORKSPACES = "/glovebox/parent/workspaces";
/** Under /glovebox, since an environment keeps its own path in the jail, and that may begin with /workspace. */
const WORKSPACE = "/glovebox/workspace";
/** /tmp is a little larger than the memory limit, so that filling it ends as any other use of memory does. */
const TEMPORARY_MARGIN = 64 * MiB;

const TOO_MANY_TASKS: ErrorInfo = {
  code: "LIMIT_EXCEEDED",
  message: `The plugin had more than ${MAX_TASKS} threads and processes, so it was stopped. Use a pool of a few.`,
};

export const driver: Driver = {
  writesUnseen: mayMountWorkspace,
  afterCall: (call) => (mayMountWorkspace(call) ? measureAfterCall(call) : undefined),

  async plan(call) {
    const { environment, plugin } = call;
    const { jail } = environment.walls();
    const choice = pythonOf(environment, plugin);
    const workspace = mayMountWorkspace(call) ? await MountedWorkspace.open(call) : undefined;
    const launch = await (jail ? forked(call, choice, workspace, jail) : unjailed(call, choice, workspace));
    let process: Walled | undefined;
    return {
      launch(live) {
        process = workspace ? workspace.mountIn(() => launch(live)) : launch(live);
        return process;
      },
      staleness(isIdle) {
        if (workspace && !mayMountWorkspace(call)) return "file_write was revoked";
        if (isIdle && !workspace && mayMountWorkspace(call)) return "file_write was granted";
        if (isIdle && pythonOf(environment, plugin) !== choice) return "another Python was chosen";
        return workspace?.staleness(isIdle);
      },
      failure: () => (process?.verdict() === "tasks" ? TOO_MANY_TASKS : workspace?.excess),
    };
  },
};

const namedImports = new WeakMap<Bundle, string[]>();

async function forked(
  call: CallContext,
  choice: string | undefined,
  workspace: MountedWorkspace | undefined,
  jail: Jail,
) {
  const { parents, store, limits } = call.environment;
  const { manifest, bundle, settings } = call.plugin;
  const declared = manifest.dependencies.filter((each) => parseDependency(each).kind === "pypi").sort();
  const named = declared.length === 0 ? [] : (namedImports.get(bundle) ?? importsOf(bundle.code));
  namedImports.set(bundle, named);
  // A mount can be made only from the jail's own, so a parent whose children have workspaces sees them all.
  const all = workspace && (await realpath(workspacesFolder(store.dataDir)));

  const key = JSON.stringify([choice, declared, named, all]);
  const importer = declared.length > 0 ? manifest.id : undefined;
  const parent = await parents.get(store.tenant, key, jail, importer, async () => {
    const python = await checkedPython(call, choice);
    const { mounts, variables } = await pythonJail(python, await closedPlaces(store));
    if (all) mounts.push({ from: all, to: ALL_WORKSPACES, mode: "writable" }, { emptyFolder: true, to: WORKSPACE });
    const tops = python.packages.flatMap((each) => each?.modules ?? []).filter((name) => !name.startsWith("_"));
    // A private module, such as `__main__`, is not meant to be imported.
    const inner = named.filter((name) => tops.includes(name.split(".")[0] as string) && !name.includes("._"));
    return (withImports) =>
      pythonSpec(python, limits, { mounts, variables, imports: withImports ? [...tops, ...inner] : [] });
  });
  const mounts =
    workspace && all
      ? [{ from: join(ALL_WORKSPACES, relative(all, workspace.path)), to: WORKSPACE, isWritable: workspace.isWritable }]
      : [];
  const order = { mounts, temporaryBytes: settings.memoryMb * MiB + TEMPORARY_MARGIN };
  return (live: LiveCalls) =>
    parent.fork({ ...order, onListener: hasRoute(call) ? gatewayFor(call, live) : undefined });
}

/** With no jail there is nothing to raise walls with, so each scope has a new interpreter. */
async function unjailed(call: CallContext, choice: string | undefined, workspace: MountedWorkspace | undefined) {
  const python = await checkedPython(call, choice);
  return () => {
    const home = mkdtempSync(join(tmpdir(), "glovebox-python-"));
    const variables = { HOME: home, TMPDIR: home, LANG: "C.UTF-8" };
    const spec = pythonSpec(python, call.environment.limits, { variables, workspace: workspace?.path });
    const process = new Confined(undefined, { ...spec, cwd: home });
    void process.exited.then(() => rm(home, { recursive: true, force: true })).catch(() => {});
    return process;
  };
}

/** The Python for this plugin, if it has every package that the plugin declares. Nothing is ever installed. */
async function checkedPython({ plugin }: CallContext, choice: string | undefined): Promise<PythonEnvironment> {
  const wanted = plugin.manifest.dependencies.map(parseDependency).filter(({ kind }) => kind === "pypi");
  const python = await findPython(
    choice,
    wanted.map(({ name }) => name),
  );
  const missing = wanted.flatMap((each, index) => describeMissing(each, python.packages[index]?.version, python));
  if (missing.length === 0) return python;
  throw new GloveboxError("LOAD_FAILED", `${missing.join("\n")}\nOr name another environment with --python PATH.`);
}

function describeMissing(
  { name, range }: Dependency,
  version: string | undefined,
  python: PythonEnvironment,
): string[] {
  if (version !== undefined && (range === "" || satisfies(version, range, { prereleases: true }))) return [];
  const found = version === undefined ? "does not have it" : `has ${printable(version)}`;
  const problem = `It needs ${name}${range}, and the Python ${python.version} in ${python.prefix} ${found}`;
  return [`${problem}. Add it with: ${python.install} ${range ? `'${name}${range}'` : name}`];
}
