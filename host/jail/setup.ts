import { mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from "node:fs/promises";
import { basename, delimiter, dirname, join } from "node:path";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import {
  ISOLATED_VM_VERSION,
  isolatedVmCandidates,
  NODE_MAJOR,
  nodeCandidates,
  privatePart,
  tryEngines,
} from "./engine.ts";
import { engineMissing, findInstaller, findWalls, jailRuledOut, recentBubblewraps, type Walls } from "./find.ts";
import { needsOwnNode, thisPlatform, unsupported } from "./platform.ts";
import { run } from "./programs.ts";
import { findPython, type PythonEnvironment } from "./python.ts";

type Progress = (line: string) => void;

const PYTHON_VERSION = "3.13";
const INSTALL_TIMEOUT_MS = 30 * 60_000;

/** Installs whatever the walls lack into the cache folder. With nothing lacking, it changes nothing. */
export async function setupEngine(onProgress: Progress): Promise<Walls> {
  const ready = await findWalls().catch(() => undefined);
  if (ready && (ready.jail || !(await lacksBubblewrap()))) return ready;

  await whileLocked(onProgress, async () => {
    await installEngine(onProgress);
    await installBubblewrap(onProgress);
  });
  return findWalls({ afresh: true });
}

/** Installs a Python only if there is none. Throws `ENGINE_MISSING` if there is still none. */
export async function setupPython(onProgress: Progress): Promise<PythonEnvironment> {
  const found = () => findPython().catch(() => undefined);
  const ready = await found();
  if (ready) return ready;
  const installer = findInstaller();
  if (!installer) {
    const fix = "Install the system's python3, or install micromamba, mamba or conda and run: glovebox setup";
    throw new GloveboxError("ENGINE_MISSING", `There is no CPython 3.10 or later for Python plugins. ${fix}`);
  }
  await whileLocked(onProgress, async () => {
    if (await found()) return;
    onProgress(`Installing Python ${PYTHON_VERSION} from conda-forge into ${privatePart("python")}…`);
    await install(privatePart("python"), (dir) => fromCondaForge(installer, `python=${PYTHON_VERSION}`, dir));
  });
  return findPython();
}

async function whileLocked(onProgress: Progress, work: () => Promise<void>): Promise<void> {
  const home = dirname(privatePart("node"));
  try {
    await mkdir(home, { recursive: true, mode: 0o700 });
    const unlock = await lock(home, onProgress);
    try {
      await work();
    } finally {
      // Fails only if the lock was taken over, as when the machine slept. Then there is nothing to give back.
      await unlock().catch(() => {});
    }
  } catch (cause) {
    if (cause instanceof GloveboxError) throw cause;
    const message = `Setting up the engine in ${home} failed: ${messageOf(cause)}\nFix that, or name another folder in GLOVEBOX_CACHE_DIR. Then run: glovebox setup`;
    throw new GloveboxError("ENGINE_MISSING", message, { cause });
  }
}

async function lock(home: string, onProgress: Progress): Promise<() => Promise<void>> {
  // Loaded late: it is slow to load, and hooks the process's signals.
  const { default: lockfile } = await import("proper-lockfile");
  const options = { lockfilePath: join(home, "lock"), stale: 10_000, update: 2_000, onCompromised: () => {} };
  try {
    return await lockfile.lock(home, options);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ELOCKED") throw error;
    onProgress("Waiting for another set-up of the engine to end…");
    const retries = { retries: INSTALL_TIMEOUT_MS / 250, factor: 1, minTimeout: 250 };
    return lockfile.lock(home, { ...options, retries });
  }
}

/** Each step runs only if there is still no engine, so a set-up that waited for another has nothing left to do. */
async function installEngine(onProgress: Progress): Promise<void> {
  const trial = () => tryEngines(nodeCandidates(), isolatedVmCandidates());
  let found = await trial();
  if (!Array.isArray(found)) return;
  const platform = thisPlatform();
  if (unsupported(platform)) throw engineMissing(found);
  if (nodeCandidates().length > 0) {
    await installIsolatedVm(onProgress);
    found = await trial();
    if (!Array.isArray(found)) return;
  }
  const installer = findInstaller();
  if (!installer || needsOwnNode(platform)) throw engineMissing(found);
  onProgress(`Installing Node ${NODE_MAJOR} from conda-forge into ${privatePart("node")}…`);
  await install(privatePart("node"), (dir) => fromCondaForge(installer, `nodejs=${NODE_MAJOR}`, dir));
  if (Array.isArray(await trial())) await installIsolatedVm(onProgress);
}

async function installIsolatedVm(onProgress: Progress): Promise<void> {
  onProgress(`Installing isolated-vm ${ISOLATED_VM_VERSION} with npm…`);
  await install(privatePart("isolated-vm"), async (dir) => {
    await mkdir(dir);
    await writeFile(
      join(dir, "package.json"),
      JSON.stringify({ dependencies: { "isolated-vm": ISOLATED_VM_VERSION } }),
    );
    const PATH = [process.env.PATH, ...nodeCandidates().map(({ node }) => dirname(node))].join(delimiter);
    // The package holds its binaries, so no script has to run, and npm's own Node may be an older one.
    const flags = ["--ignore-scripts", "--engine-strict=false", "--global=false", "--no-audit", "--no-fund"];
    const options = { cwd: dir, env: { ...process.env, PATH }, timeout: INSTALL_TIMEOUT_MS };
    await run("npm", ["install", "--prefix", dir, "--loglevel=error", ...flags], options);
  });
}

async function lacksBubblewrap(): Promise<boolean> {
  return !jailRuledOut() && (await recentBubblewraps()).length === 0;
}

/** Isolate plugins run without a jail, so a failure here is reported and does not end the set-up. */
async function installBubblewrap(onProgress: Progress): Promise<void> {
  if (!(await lacksBubblewrap())) return;
  const installer = findInstaller();
  if (!installer) return onProgress("There will be no jail until you install the system's bubblewrap package.");
  onProgress("Installing bubblewrap from conda-forge…");
  await install(privatePart("bubblewrap"), (dir) => fromCondaForge(installer, "bubblewrap", dir)).catch((error) =>
    onProgress(`There will be no jail, since bubblewrap could not be installed: ${messageOf(error)}`),
  );
}

function fromCondaForge(installer: string, spec: string, dir: string): Promise<string> {
  const args = ["create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge", spec];
  return run(installer, args, { env: process.env, timeout: INSTALL_TIMEOUT_MS });
}

/**
 * Fills a new folder and then points `link` at it, so that nobody ever finds half a part. The folder has a name of
 * its own because the installer of an interrupted set-up may still be writing to the last one.
 */
async function install(link: string, fill: (dir: string) => Promise<unknown>): Promise<void> {
  const home = dirname(link);
  const prefix = `${basename(link)}.`;
  const earlier = (await readdir(home)).filter((name) => name.startsWith(prefix));
  const fresh = await mkdtemp(join(home, prefix));
  try {
    await fill(join(fresh, "files"));
    await symlink(join(basename(fresh), "files"), join(fresh, "link"));
    await rename(join(fresh, "link"), link);
  } catch (error) {
    await rm(fresh, { recursive: true, force: true });
    throw error;
  }
  await Promise.allSettled(earlier.map((name) => rm(join(home, name), { recursive: true, force: true })));
}
