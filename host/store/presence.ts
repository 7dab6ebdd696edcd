import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { causeOf, io, unlessBusy } from "./failure.ts";
import { randomId } from "./part.ts";

// Only these are ever swept: the operator may have chosen a folder that already had a `tmp` of its own.
const OWN_FILE = /^([0-9a-f]{32})\.(?:lock|[0-9a-f]{32})$/;

/**
 * Tells which of the processes that share the folder still live. Each holds a lock on an empty file, which the system
 * drops however the process ends. Unlike a pid, that stays true across reboots and between containers.
 */
export class Presence {
  readonly #dir: string;
  #own: { id: string; lock: DatabaseSyncInstance } | undefined;

  constructor(dir: string) {
    this.#dir = dir;
  }

  /** This process's name. The lock is taken on first need, so that one that only reads leaves nothing. */
  get id(): string {
    while (!this.#own) {
      const id = randomId();
      const lock = io(() => new DatabaseSync(this.#lockFile(id), { timeout: 0 }));
      const isLocked = unlessBusy(() => lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE"));
      // A sweep may have taken the file between its creation and the lock.
      if (isLocked && existsSync(this.#lockFile(id))) this.#own = { id, lock };
      else lock.close();
    }
    return this.#own.id;
  }

  /** A lock of its own, for work that may end before this process does. */
  another(): Presence {
    return new Presence(this.#dir);
  }

  /** A new path for a file that is swept once this process is gone. */
  temporaryFile(): string {
    return join(this.#dir, `${this.id}.${randomId()}`);
  }

  isOwn(id: string): boolean {
    return id === this.#own?.id;
  }

  isAlive(id: string): boolean {
    return this.isOwn(id) || !this.#ifGone(id, () => {});
  }

  /** Removes the files of processes that are gone. If there are any, `tidy` runs first, while they still show it. */
  async sweep(tidy: (left: string[]) => Promise<void>): Promise<void> {
    const left = this.#files().filter(({ owner }) => !this.isAlive(owner));
    if (left.length > 0) await tidy(left.flatMap(({ path }) => (path.endsWith(".lock") ? [] : [path])));
    for (const { owner, path } of left) this.#ifGone(owner, () => io(() => rmSync(path, { force: true })));
  }

  /** With `isUntidy`, its lock file stays, so that the next process to open the folder sweeps. */
  close(isUntidy: boolean): void {
    // It has prepared no statement, so the binding drops the lock at once.
    this.#own?.lock.close();
    const files = this.#own && existsSync(this.#dir) ? this.#files() : [];
    const kept = isUntidy && this.#own && this.#lockFile(this.#own.id);
    for (const { owner, path } of files)
      if (this.isOwn(owner) && path !== kept) io(() => rmSync(path, { force: true }));
    this.#own = undefined;
  }

  #files(): { owner: string; path: string }[] {
    return io(() => readdirSync(this.#dir)).flatMap((name) => {
      const owner = OWN_FILE.exec(name)?.[1];
      return owner ? [{ owner, path: join(this.#dir, name) }] : [];
    });
  }

  #lockFile(id: string): string {
    return join(this.#dir, `${id}.lock`);
  }

  /** Runs `action` under a shared lock, so that a process that is only just starting cannot take its own meanwhile. */
  #ifGone(id: string, action: () => void): boolean {
    let probe: DatabaseSyncInstance | undefined;
    try {
      try {
        probe = new DatabaseSync(this.#lockFile(id), { readOnly: true, timeout: 0 });
        probe.exec("BEGIN; SELECT * FROM sqlite_schema");
      } catch (error) {
        if (causeOf(error) === "SQLITE_BUSY" || existsSync(this.#lockFile(id))) return false;
      }
      action();
      return true;
    } finally {
      probe?.close();
    }
  }
}
