// `limits.totalMemoryMb`: which process may start, and which must go, among plugins, programs and databases.
import { availableParallelism, totalmem } from "node:os";
import { type Limits, MiB, NOT_SET } from "../../src/limits.ts";
import type { Total, Watch } from "../jail/index.ts";

/** What a process costs before it grows. Node's own code is in memory once for all of them, so it is left out. */
const PROCESS_BYTES = 16 * MiB;
/** Starting takes a core, so more at once would all be late. Counted by kind, or programs could take every turn. */
const STARTS_AT_ONCE = 2 * Math.max(2, availableParallelism());
/** A new process has its limit set aside until it is idle, or has not grown for this long. */
const RESERVED_MS = 1_000;
const SAMPLE_MS = 10;
/** After this long a wait, room is taken from those that are busy. */
export const PATIENCE_MS = 500;

/** Parts of the total: what idle processes may fill, and what one user and one plugin may keep busy. */
const WARM_SHARE = 7 / 8;
const USER_SHARE = 1 / 2;
const PLUGIN_SHARE = 3 / 4;

/**
 * What must be free for a start: a part of the process's limit, or a part of the total if that is less. And the most of
 * the total that is then set aside. A call can hold its process while it waits for a database, and both while it waits
 * for a program. So each kind has shares of its own and needs less than the one before, or such calls would never end.
 */
const KINDS = {
  plugin: { ofLimit: 1, free: 1 / 4, reserved: 1 / 2 },
  database: { ofLimit: 1, free: 1 / 8, reserved: 1 / 4 },
  program: { ofLimit: 1 / 2, free: 1 / 16, reserved: 1 / 4 },
};

/** A request for a new process. */
export interface Claim {
  kind: keyof typeof KINDS;
  plugin: string;
  /** A fairness key. Undefined for a process that users share. */
  user: string | undefined;
  limitBytes: number;
  /** What the same work is known to take, from a try that ran out of room. */
  needBytes?: number | undefined;
  since: number;
  /** Takes the CPU time that the process uses. */
  bill?: ((cpuMs: number) => void) | undefined;
}

/** Whose processes they are, if not the operator's. */
export interface Customer {
  id: string;
  bill(plugin: string, cpuMs: number): void;
}

/** Who a claim is counted to. A whole tenant counts as one user, and its plugins' ids are its own. */
export function claimant(
  tenant: Customer | undefined,
  plugin: string,
  user: string | undefined,
): Pick<Claim, "plugin" | "user" | "bill"> {
  if (!tenant) return { plugin, user };
  return { plugin: `${plugin} ${tenant.id}`, user: `tenant:${tenant.id}`, bill: (cpuMs) => tenant.bill(plugin, cpuMs) };
}

/** A process, as the budget sees it. */
export interface Occupant {
  watch: Watch;
  /** When it was last used, if it has no work. */
  idleSince(): number | undefined;
  isEnding(): boolean;
  /** Ends it while it is idle. */
  stop(): void;
  /** Asks it to free what it keeps only as a cache. */
  trim?(): void;
}

/** One process's place in the budget. */
export interface Lease {
  claim: Claim;
  occupant: Occupant | undefined;
  reservedBytes: number;
  peakBytes: number;
  grewAt: number;
  billedMs: number;
}

/** Why a process cannot start now: others are starting, its user or its plugin has its share, or memory is full. */
export type Obstacle = "starts" | "user" | "plugin" | "full";

interface Waiter {
  claim: Claim;
  reuse(): Lease | undefined;
  admit(lease: Lease): void;
}

/** Gives `totalMemoryMb` its default: half of what the machine or its cgroup has. */
export function withTotalMemory(limits: Limits): Limits {
  if (limits.totalMemoryMb !== NOT_SET) return limits;
  const bytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  return Object.freeze({ ...limits, totalMemoryMb: Math.floor(bytes / 2 / MiB) });
}

const sizeOf = ({ occupant }: Lease) => PROCESS_BYTES + (occupant?.watch.growthBytes() ?? 0);
/** Its memory can be had at the cost of no call. */
const isSpare = ({ occupant }: Lease) => occupant?.idleSince() !== undefined || occupant?.isEnding() === true;
const ownerOf = ({ user, plugin }: Claim) => user ?? `plugin:${plugin}`;

/** Bytes by key. */
class Tally extends Map<string | undefined, number> {
  of(key: string | undefined): number {
    return this.get(key) ?? 0;
  }

  add(key: string | undefined, bytes: number): void {
    this.set(key, this.of(key) + bytes);
  }
}

/** The sums at one moment. */
class Usage {
  readonly starting = { plugin: 0, database: 0, program: 0 };
  resident = 0;
  /** What busy processes hold or have set aside: in all, and for each kind by user and by plugin. */
  busy = 0;
  /** The part of that which is only set aside. */
  reserved = 0;
  readonly users = { plugin: new Tally(), database: new Tally(), program: new Tally() };
  readonly plugins = { plugin: new Tally(), database: new Tally(), program: new Tally() };

  add(lease: Lease): void {
    const { kind, user, plugin } = lease.claim;
    const size = sizeOf(lease);
    this.resident += size;
    if (isSpare(lease)) return;
    if (lease.occupant?.watch.growthBytes() === undefined) this.starting[kind]++;
    const bytes = Math.max(size, lease.reservedBytes);
    this.busy += bytes;
    this.reserved += bytes - size;
    this.plugins[kind].add(plugin, bytes);
    if (user !== undefined) this.users[kind].add(user, bytes);
  }
}

/**
 * Processes count at their measured size, since most use a small part of their limit. So busy ones can outgrow the
 * total together. The memory watch then kills one at once, in the order that `review` has given it.
 */
export class MemoryBudget {
  static #count = 0;
  readonly #total: Total;
  readonly #leases = new Set<Lease>();
  readonly #waiting = new Set<Waiter>();
  #usage = new Usage();

  constructor({ totalMemoryMb }: Limits) {
    this.#total = { id: ++MemoryBudget.#count, bytes: totalMemoryMb * MiB, processBytes: PROCESS_BYTES };
  }

  /** As of the last `review`. */
  get residentBytes(): number {
    return this.#usage.resident;
  }

  /** As of the last `review`. */
  obstacleTo({ kind, user, plugin, limitBytes, needBytes }: Claim): Obstacle | undefined {
    const { starting, resident, busy, reserved, users, plugins } = this.#usage;
    const total = this.#total.bytes;
    if (users[kind].of(user) >= total * USER_SHARE) return "user";
    const overShare = plugins[kind].of(plugin) - total * PLUGIN_SHARE;
    if (overShare >= reserved) return "plugin";
    const { ofLimit, free } = KINDS[kind];
    const wanted = Math.min(limitBytes * ofLimit, Math.max(total * free, needBytes ?? 0), total * PLUGIN_SHARE);
    if (busy - reserved + wanted > total || (resident > 0 && resident + PROCESS_BYTES > total)) return "full";
    // What is only set aside comes free by itself, so no process needs to go for it.
    return overShare >= 0 || busy + wanted > total || starting[kind] >= STARTS_AT_ONCE ? "starts" : undefined;
  }

  /** For a claim that has no obstacle. */
  grant(claim: Claim): Lease {
    const total = this.#total.bytes;
    const most = Math.max(total * KINDS[claim.kind].reserved, Math.min(claim.needBytes ?? 0, total * PLUGIN_SHARE));
    const reservedBytes = Math.min(claim.limitBytes + PROCESS_BYTES, most);
    const lease = { claim, occupant: undefined, reservedBytes, peakBytes: 0, billedMs: 0, grewAt: performance.now() };
    this.#leases.add(lease);
    this.#usage.add(lease);
    return lease;
  }

  /** Waits for room, or until `reuse` gives the lease of a process that has come free. */
  take(claim: Claim, signal: AbortSignal, reuse: Waiter["reuse"] = () => undefined): Promise<Lease> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const leave = () => {
        this.#waiting.delete(waiter);
        reject(signal.reason);
      };
      const admit = (lease: Lease) => {
        this.#waiting.delete(waiter);
        signal.removeEventListener("abort", leave);
        resolve(lease);
      };
      const waiter = { claim, reuse, admit };
      this.#waiting.add(waiter);
      signal.addEventListener("abort", leave);
      // Behind others, its turn comes with the next review.
      if (this.#waiting.size === 1) this.review();
    });
  }

  occupy(lease: Lease, occupant: Occupant): void {
    lease.occupant = occupant;
    occupant.watch.countIn(this.#total);
  }

  release(lease: Lease): void {
    // A program may run wholly between two samples, so its time is rounded up.
    if (this.#leases.delete(lease)) bill(lease, lease.claim.kind === "program" ? SAMPLE_MS : 0);
  }

  /** A database has come free, so one that waits may reuse it. */
  rested(): void {
    if (this.#waiting.size > 0) this.review();
  }

  /** Measures, frees what is idle if memory is short, and serves the programs and databases that wait. Call it often. */
  review(): void {
    const now = performance.now();
    const held = new Tally();
    this.#usage = new Usage();
    for (const lease of this.#leases) {
      updateReservation(lease, now);
      bill(lease, 0);
      this.#usage.add(lease);
      if (!isSpare(lease)) held.add(ownerOf(lease.claim), sizeOf(lease));
    }
    // Idle processes die first, the longest idle before the rest, and then the largest of whoever holds most.
    for (const lease of this.#leases) {
      const idleMs = now - (lease.occupant?.idleSince() ?? 0);
      lease.occupant?.watch.setKillRank(
        isSpare(lease) ? this.#total.bytes + idleMs * MiB : held.of(ownerOf(lease.claim)) - sizeOf(lease),
      );
    }
    this.#shed();
    if (this.#waiting.size > 0) this.#serve(now);
  }

  /** For a claim that finds memory full: ends the largest process of a user or plugin that leaves others no room. */
  preemptFor(claim: Claim, now: number): void {
    // Work that has been ended once takes nothing back, or two could take turns to end each other.
    if (now - claim.since < PATIENCE_MS || claim.needBytes) return;
    const busy = [...this.#leases].filter((lease) => !isSpare(lease)).sort((a, b) => sizeOf(b) - sizeOf(a));
    if (busy.some(({ occupant }) => occupant?.watch.verdict() === "total")) return;
    for (const by of ["user", "plugin"] as const) {
      const held = new Tally();
      for (const lease of busy) held.add(lease.claim[by], sizeOf(lease));
      const isOther = (owner: string | undefined) => owner !== undefined && owner !== claim[by];
      const hog = busy.find(({ claim }) => isOther(claim[by]) && held.of(claim[by]) > this.#total.bytes * PLUGIN_SHARE);
      hog?.occupant?.watch.evict();
      if (hog) return;
    }
  }

  /** Keeps room for busy processes to grow into. */
  #shed(): void {
    const warmBytes = Math.min(this.#total.bytes * WARM_SHARE, this.#total.bytes - PROCESS_BYTES);
    let excess = this.#usage.resident - warmBytes;
    if (excess <= 0) return;
    for (const lease of this.#leases) if (lease.occupant?.isEnding()) excess -= sizeOf(lease);
    const idleSince = ({ occupant }: Lease) => occupant?.idleSince() ?? Number.MAX_VALUE;
    for (const lease of [...this.#leases].sort((a, b) => idleSince(a) - idleSince(b))) {
      if (excess <= 0) return;
      if (lease.occupant?.idleSince() === undefined) {
        lease.occupant?.trim?.();
      } else {
        excess -= sizeOf(lease);
        lease.occupant.stop();
      }
    }
  }

  /** The user who has least goes first. */
  #serve(now: number): void {
    const heldBy = ({ claim }: Waiter) => this.#usage.users[claim.kind].of(claim.user);
    let blocked: Claim | undefined;
    for (const waiter of [...this.#waiting].sort((a, b) => heldBy(a) - heldBy(b))) {
      const reused = waiter.reuse();
      const obstacle = reused ? undefined : this.obstacleTo(waiter.claim);
      if (!obstacle) waiter.admit(reused ?? this.grant(waiter.claim));
      else if (obstacle === "full") blocked ??= waiter.claim;
    }
    if (blocked) this.preemptFor(blocked, now);
  }
}

function bill(lease: Lease, moreMs: number): void {
  const { claim, occupant } = lease;
  const owed = claim.bill && occupant ? occupant.watch.usedCpuMs() + moreMs - lease.billedMs : 0;
  if (owed <= 0) return;
  lease.billedMs += owed;
  claim.bill?.(owed);
}

function updateReservation(lease: Lease, now: number): void {
  if (lease.reservedBytes === 0) return;
  const size = sizeOf(lease);
  if (size > lease.peakBytes + MiB || lease.occupant?.watch.growthBytes() === undefined) {
    lease.peakBytes = size;
    lease.grewAt = now;
  }
  if (isSpare(lease) || now - lease.grewAt > RESERVED_MS) lease.reservedBytes = 0;
}
