// Lets `forget` end a user's calls in every process. Both sides leave an empty file and then look for the other's, so
// one always sees the other. Unlike a row, such a file needs no lock and no free block, and goes without a trace.
// A process that does not answer is overtaken: its mark becomes a notice of its own, that the user is being forgotten.
// From then on it can store no row of theirs. When it wakes it ends their calls, and erases what those still left.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { onAbort, sharedController } from "./abort.ts";
import { causeOf, io, storeFailed } from "./failure.ts";
import { hashOf } from "./part.ts";
import type { Presence } from "./presence.ts";
import type { Usage } from "./usage.ts";

/** How long `forget` waits for a process to end the user's work. */
export const OVERTAKE_MS = 10_000;
const LOOK_MS = 100;
/** A mark outlasts its user's last activity by this many looks, since making one costs several calls. */
const KEPT_LOOKS = 20;
const FORGETTER_LOOKS_MS = 10;

type Unwritten = Pick<Usage, "hasUnwritten" | "dropUnwritten">;
type Folder = "active" | "forgetting";

/** Work for a user that may store something. */
export interface Activity {
  /** Aborts with the caller's signal, and when the user is being forgotten. */
  signal: AbortSignal | undefined;
  end(): void;
}

interface User {
  name: string;
  controller: AbortController;
  activities: number;
  /** How many looks there have been since the last one ended. */
  idleLooks: number;
  /** Set once it is being erased again, after this process was overtaken. */
  erasing?: Promise<void>;
}

export class ActiveUsers {
  readonly #dir: string;
  readonly #presence: Presence;
  readonly #usage: Unwritten;
  readonly #flush: () => Promise<void>;
  readonly #erase: (userId: string) => Promise<void>;
  readonly #users = new Map<string, User>();
  #timer: NodeJS.Timeout | undefined;
  #isReleasing = false;
  #notices = 0;

  /** `flush` writes what calls leave to be written later. */
  constructor(
    dir: string,
    presence: Presence,
    usage: Unwritten,
    flush: () => Promise<void>,
    erase: (userId: string) => Promise<void>,
  ) {
    this.#erase = erase;
    this.#dir = dir;
    this.#presence = presence;
    this.#usage = usage;
    this.#flush = flush;
  }

  /** Throws while the user is being forgotten. An empty id is the operator's or a run's, who never are. */
  begin(userId: string, given?: AbortSignal): Activity {
    if (!userId) return { signal: given, end() {} };
    const user = this.#users.get(userId) ?? this.#arrive(userId);
    if (user.controller.signal.aborted) throw beingForgotten();
    // `AbortSignal.any` leaks in Node 20.
    const own = given && new AbortController();
    const links = own && [given, user.controller.signal].map((each) => onAbort(each, () => own.abort()));
    if (given?.aborted) own?.abort();
    user.activities++;
    const end = () => {
      if (links) for (const link of links) link.end();
      user.activities--;
      user.idleLooks = 0;
    };
    return { signal: (own ?? user.controller).signal, end };
  }

  /** For work that is not cancelled, but waited for. */
  async during<T>(userId: string, work: () => Promise<T>): Promise<T> {
    const activity = this.begin(userId);
    return work().finally(activity.end);
  }

  /** Whether the user was erased without waiting for this process. Under the write lock, a "no" holds until the commit. */
  isOvertaken(userId: string): boolean {
    const user = this.#users.get(userId);
    return user !== undefined && existsSync(this.#path("forgetting", user.name));
  }

  /** Runs `work` once each process has ended the user's activity or is overtaken. None begins until it ends. */
  async without<T>(userId: string, work: () => Promise<T>): Promise<T> {
    const name = hashOf(userId);
    const notice = this.#mark("forgetting", `${name}.${this.#notices++}`);
    try {
      const deadline = performance.now() + OVERTAKE_MS;
      while (this.#marked("active").has(name)) {
        if (performance.now() > deadline) this.#overtake(name);
        this.#look();
        await sleep(FORGETTER_LOOKS_MS);
      }
      return await work();
    } finally {
      io(() => rmSync(notice, { force: true }));
    }
  }

  /** Call it before the store closes. */
  async eraseOvertaken(): Promise<void> {
    const overtaken = [...this.#users].filter(([userId]) => this.isOvertaken(userId));
    await Promise.all(overtaken.map(([userId, user]) => this.#eraseAgain(userId, user)));
  }

  close(): void {
    for (const [userId, user] of this.#users) {
      io(() => rmSync(this.#path("active", user.name), { force: true }));
      this.#drop(userId);
    }
  }

  #overtake(name: string): void {
    for (const file of io(() => readdirSync(join(this.#dir, "active")))) {
      if (!file.endsWith(`.${name}`)) continue;
      unlessGone(() => renameSync(join(this.#dir, "active", file), join(this.#dir, "forgetting", file)));
    }
  }

  #arrive(userId: string): User {
    const name = hashOf(userId);
    const mark = this.#mark("active", name);
    if (this.#marked("forgetting").has(name)) {
      io(() => rmSync(mark));
      throw beingForgotten();
    }
    const user: User = { name, controller: sharedController(), activities: 0, idleLooks: 0 };
    this.#users.set(userId, user);
    this.#timer ??= setInterval(() => {
      try {
        this.#look();
      } catch {
        // The marks stay, so a `forget` goes on waiting for the next look.
      }
    }, LOOK_MS).unref();
    return user;
  }

  #look(): void {
    const forgetting = this.#marked("forgetting");
    const idle: [string, User][] = [];
    for (const [userId, user] of this.#users) {
      if (forgetting.has(user.name)) user.controller.abort();
      // While sizes wait to be written the mark stays, so that a `forget` finds this process.
      const isDue = user.controller.signal.aborted
        ? user.idleLooks > 0
        : user.idleLooks > KEPT_LOOKS && !this.#usage.hasUnwritten(userId);
      if (user.activities === 0 && isDue && !user.erasing) idle.push([userId, user]);
      // Not during a flush, which would have missed what the latest activity left.
      if (!this.#isReleasing) user.idleLooks++;
    }
    if (idle.length > 0 && !this.#isReleasing) this.#releaseIdle(idle).catch(() => {});
  }

  async #releaseIdle(idle: [string, User][]): Promise<void> {
    this.#isReleasing = true;
    try {
      await this.#flush();
      for (const [userId, user] of idle) if (user.activities === 0 && user.idleLooks > 0) this.#release(userId, user);
    } finally {
      this.#isReleasing = false;
    }
  }

  #release(userId: string, user: User): void {
    if (this.#users.get(userId) !== user) return;
    // A later try to write them would bring the id back.
    if (user.controller.signal.aborted) this.#usage.dropUnwritten(userId);
    if (unlessGone(() => unlinkSync(this.#path("active", user.name)))) this.#drop(userId);
    else void this.#eraseAgain(userId, user);
  }

  /** The notice has kept the user from storing anything new in any process, so this erases nothing that should stay. */
  #eraseAgain(userId: string, user: User): Promise<void> {
    const notice = this.#path("forgetting", user.name);
    const erase = async () => {
      try {
        // With no notice either, someone has tidied the folder, and nobody asked to erase.
        if (!existsSync(notice)) return;
        user.controller.abort();
        this.#usage.dropUnwritten(userId);
        await this.#erase(userId).finally(() => rmSync(notice, { force: true }));
      } catch (error) {
        const problem = "A user was forgotten while this process was blocked, and files of theirs may be left";
        process.emitWarning(`${problem}. Forget them again. ${messageOf(error)}`, "GloveboxWarning");
      } finally {
        this.#drop(userId);
      }
    };
    user.erasing ??= erase();
    return user.erasing;
  }

  #drop(userId: string): void {
    this.#users.delete(userId);
    if (this.#users.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #path(folder: Folder, name: string): string {
    return join(this.#dir, folder, `${this.#presence.id}.${name}`);
  }

  #mark(folder: Folder, name: string): string {
    const path = this.#path(folder, name);
    io(() => writeFileSync(path, ""));
    return path;
  }

  /** The users that a live process has marked. The marks of the others go. */
  #marked(folder: Folder): Set<string> {
    const names = new Set<string>();
    const alive = new Map<string, boolean>();
    for (const file of io(() => readdirSync(join(this.#dir, folder)))) {
      const [owner = "", name = ""] = file.split(".");
      if (!alive.has(owner)) alive.set(owner, this.#presence.isAlive(owner));
      if (alive.get(owner)) names.add(name);
      else io(() => rmSync(join(this.#dir, folder, file), { force: true }));
    }
    return names;
  }
}

export function makeUserFolders(dir: string): void {
  for (const folder of ["active", "forgetting"] satisfies Folder[]) mkdirSync(join(dir, folder), { recursive: true });
}

/** Says whether the file was there. */
function unlessGone(change: () => void): boolean {
  try {
    change();
    return true;
  } catch (error) {
    if (causeOf(error) === "ENOENT") return false;
    throw storeFailed(error);
  }
}

export function beingForgotten(): GloveboxError {
  return new GloveboxError("UNAVAILABLE", "This user is being forgotten. Try again once that is done.");
}
