// The kernel's side of a jailed Python that forks children, each behind walls of its own. See sandbox/python/_parent.py.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { connect, type Server, type Socket } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { PAGE_BYTES } from "../../src/protocol/journal.ts";
import type { Jail, JailSpec } from "./bubblewrap.ts";
import { drained } from "./launcher.ts";
import type { OnListener } from "./listener.ts";
import { Confined, DRAIN_MS, type Exit, exitOf, TAIL_CHARS, type Walled } from "./plugin-process.ts";
import { childFilter } from "./seccomp.ts";
import { Watch } from "./watch.ts";
import type { Root } from "./watch-thread.ts";

/** What one child gets, beyond all that its parent's jail shows outside /glovebox/parent. */
export interface ForkOrder {
  /** From a folder of the parent's jail. */
  mounts: { from: string; to: string; isWritable: boolean }[];
  /** The size of its /tmp, which is in memory and counts as its memory. */
  temporaryBytes: number;
  /** Gives it a route to the network. */
  onListener?: OnListener | undefined;
}

/** A parent runs only the operator's code, so its reports are believed. No child keeps the descriptor for them. */
export class WarmParent {
  readonly process: Confined;
  /** `shares`: an import left something that its children would share, so it has ended. Rejects if it dies first. */
  readonly ready: Promise<"ready" | "shares">;
  readonly #children = new Map<number, Forked>();
  #pid = 0;
  #count = 0;
  #exit: Exit | undefined;
  #lastEndedAt = 0;

  /** `limitBytes` is for its imports. */
  constructor(jail: Jail, spec: JailSpec, limitBytes: number) {
    const onListener = (listener: Server, _ended: unknown, number: number) => {
      const child = this.#children.get(number);
      if (child?.onListener) child.onListener(listener, child.exited);
      else listener.close();
    };
    this.process = new Confined(jail, { ...spec, network: { ...spec.network, route: { onListener } } });
    this.ready = new Promise((resolve, reject) => {
      createInterface(this.process.output)
        .on("line", (line) => {
          const [kind, number, ...rest] = line.split(" ");
          if (kind === "ready" || kind === "shares") return resolve(kind);
          if (kind !== "started") return this.#report(kind, Number(number), rest.join(" "));
          this.#pid = Number(number);
          this.process.start({ pid: this.#pid, parent: Number(rest[0]), alone: true }, limitBytes);
        })
        .on("error", () => {});
      void this.process.exited.then((exit) => {
        this.#exit = exit;
        this.process.release();
        reject(new Error(exit.detail));
        for (const child of this.#children.values()) child.orphaned(exit);
      });
    });
  }

  /** When its last child ended. Undefined while it has any. */
  get childlessSince(): number | undefined {
    return this.#children.size === 0 ? this.#lastEndedAt : undefined;
  }

  /** Call it once `ready`. The kernel knows the child by this connection, which no other child ever holds. */
  fork({ onListener, ...order }: ForkOrder): Forked {
    const number = ++this.#count;
    // Once it is gone, its pid may be another's.
    const socket = connect(this.#exit ? "/dev/null" : `/proc/${this.#pid}/root/glovebox/parent/door/socket`);
    const child = new Forked(socket, onListener);
    const text = Buffer.from(
      JSON.stringify({ ...order, hasRoute: !!onListener, filter: childFilter().toString("hex") }),
    );
    const head = Buffer.alloc(8);
    head.writeUInt32BE(number);
    head.writeUInt32BE(text.length, 4);
    socket.write(Buffer.concat([head, text]));
    socket.on("error", ({ syscall, code }: NodeJS.ErrnoException) => {
      if (syscall === "connect") child.orphaned(this.#exit ?? exitOf(child, `could not start: ${code}`, ""));
    });
    this.#children.set(number, child);
    void child.exited.then(() => {
      this.#children.delete(number);
      this.#lastEndedAt = performance.now();
    });
    return child;
  }

  #report(kind: string | undefined, number: number, detail: string): void {
    const child = this.#children.get(number);
    if (kind === "walled") child?.walled({ pid: Number(detail), parent: this.#pid });
    if (kind === "failed") child?.ended(`could not raise its walls: ${detail}`);
    if (kind === "ended") child?.ended(describeStatus(Number(detail)));
  }
}

function describeStatus(status: number): string {
  const signal = Object.entries(constants.signals).find(([, number]) => number === -status);
  return status < 0 ? `signal ${signal?.[0] ?? -status}` : `exit code ${status}`;
}

/** One child, and all that it starts. It is process 1 of its namespace, so the rest die with it. */
export class Forked extends Watch implements Walled {
  readonly input: Socket;
  readonly output: Socket;
  readonly exited: Promise<Exit>;
  readonly onListener: OnListener | undefined;
  journalFd = -1;
  #root: Root | undefined;
  #killed = false;
  #onExit: ((exit: Promise<Exit>) => void) | undefined;

  constructor(socket: Socket, onListener: OnListener | undefined) {
    super(() => this.kill());
    this.onListener = onListener;
    // Nothing is heard from it until it can be watched and killed.
    this.input = this.output = socket.pause().unref();
    this.exited = new Promise((resolve) => {
      this.#onExit = resolve;
    });
  }

  root(): Root | undefined {
    return this.#root;
  }

  startWatch(growthBytes: number): void {
    this.start(this.#root, growthBytes);
  }

  kill(): void {
    this.#killed = true;
    if (this.#root) this.killTree(this.#root);
  }

  release(): void {
    this.kill();
    this.input.destroy();
    if (this.journalFd >= 0) closeSync(this.journalFd);
    this.journalFd = -1;
  }

  /** It has run no code of a plugin yet, so its descriptor 5 is still the journal. */
  walled(root: Root): void {
    try {
      this.journalFd = openSync(`/proc/${root.pid}/fd/5`, "r+");
    } catch {
      this.#killed = true;
    }
    this.#root = { ...root, fork: { temporary: `/proc/self/fd/${this.journalFd}` } };
    if (this.#killed) this.kill();
    else this.output.resume();
  }

  ended(how: string): void {
    this.#finish(() => exitOf(this, how, this.#lastPrinted()));
  }

  orphaned({ evicted, detail }: Exit): void {
    this.#finish(() => ({ outOfMemory: false, evicted, detail: `its parent ended: ${detail}` }));
  }

  #finish(explain: () => Exit): void {
    if (!this.#onExit) return;
    this.#root = undefined;
    this.end();
    this.#onExit(drained([this.output.resume()], DRAIN_MS).then(explain));
    this.#onExit = undefined;
  }

  #lastPrinted(): string {
    if (this.journalFd < 0) return "";
    const tail = Buffer.alloc(TAIL_CHARS);
    const from = Math.max(PAGE_BYTES, Math.min(fstatSync(this.journalFd).size, 2 ** 40) - tail.length);
    return tail.toString("utf8", 0, readSync(this.journalFd, tail, 0, tail.length, from));
  }
}
