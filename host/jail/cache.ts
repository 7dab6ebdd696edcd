// Trying the engine and the jail takes two starts of Node, too long for every command. So a success is cached.
// A failure never is: a stale entry can make a start fail, but cannot take a wall away.
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, readlinkSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheDir } from "../store/layout.ts";
import { hashOf } from "../store/part.ts";
import type { Jail } from "./bubblewrap.ts";
import type { Engine } from "./engine.ts";

export interface Findings {
  engine: Engine;
  jail: Jail | undefined;
}

const folder = () => join(cacheDir(), "walls");
const pathFor = (candidates: string[]) => join(folder(), `${hashOf(candidates).slice(0, 16)}.json`);

function unlessItFails<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Changes when the findings, a file that they rest on, or the right to make namespaces does. */
function fingerprint(candidates: string[], findings: Findings): string {
  const { node, libraries, isolatedVm, addonLoader } = findings.engine;
  const files = [...candidates, node, ...libraries, join(isolatedVm, "package.json"), addonLoader].map((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return [stats?.ino, stats?.size, stats?.mtimeMs, stats?.mode];
  });
  const settings = [
    "sys/kernel/random/boot_id",
    "sys/user/max_user_namespaces",
    "sys/kernel/unprivileged_userns_clone",
    "sys/kernel/apparmor_restrict_unprivileged_userns",
    "self/attr/current",
  ].map((name) => unlessItFails(() => readFileSync(`/proc/${name}`, "utf8")));
  const namespaces = ["user", "mnt"].map((name) => unlessItFails(() => readlinkSync(`/proc/self/ns/${name}`)));
  return hashOf([findings, files, settings, namespaces, process.getuid?.()]);
}

/** What was found among these same candidates, if nothing has changed since. */
export function readCache(candidates: string[]): Findings | undefined {
  return unlessItFails(() => {
    const entry = JSON.parse(readFileSync(pathFor(candidates), "utf8")) as { findings: Findings; fingerprint: string };
    return entry.fingerprint === fingerprint(candidates, entry.findings) ? entry.findings : undefined;
  });
}

/** A cache folder that cannot be written to costs only time. */
export function writeCache(candidates: string[], findings: Findings): void {
  unlessItFails(() => {
    mkdirSync(folder(), { recursive: true, mode: 0o700 });
    const draft = join(folder(), randomUUID());
    writeFileSync(draft, JSON.stringify({ findings, fingerprint: fingerprint(candidates, findings) }));
    renameSync(draft, pathFor(candidates));
  });
}

export function clearCache(): void {
  unlessItFails(() => rmSync(folder(), { recursive: true, force: true }));
}
