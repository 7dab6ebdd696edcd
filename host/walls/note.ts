// Trying the engine and the jail takes two starts of Node, too long for every command. So a success is noted in the
// cache folder. A failure never is: a stale note can make a start fail, but cannot take a wall away.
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

const notesDir = () => join(cacheDir(), "walls");
const notePath = (candidates: string[]) => join(notesDir(), `${hashOf(candidates).slice(0, 16)}.json`);

function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Changes when the findings, a file that they rest on, or the right to make namespaces does. */
function seal(candidates: string[], findings: Findings): string {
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
  ].map((name) => attempt(() => readFileSync(`/proc/${name}`, "utf8")));
  const namespaces = ["user", "mnt"].map((name) => attempt(() => readlinkSync(`/proc/self/ns/${name}`)));
  return hashOf([findings, files, settings, namespaces, process.getuid?.()]);
}

/** What was found among these very candidates, if nothing has changed since. */
export function readNote(candidates: string[]): Findings | undefined {
  return attempt(() => {
    const note = JSON.parse(readFileSync(notePath(candidates), "utf8")) as { findings: Findings; seal: string };
    return note.seal === seal(candidates, note.findings) ? note.findings : undefined;
  });
}

/** A cache folder that cannot be written to costs only time. */
export function writeNote(candidates: string[], findings: Findings): void {
  attempt(() => {
    mkdirSync(notesDir(), { recursive: true, mode: 0o700 });
    const draft = join(notesDir(), randomUUID());
    writeFileSync(draft, JSON.stringify({ findings, seal: seal(candidates, findings) }));
    renameSync(draft, notePath(candidates));
  });
}

export function dropNotes(): void {
  attempt(() => rmSync(notesDir(), { recursive: true, force: true }));
}
