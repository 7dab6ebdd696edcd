// A database process. SQLite's binding cannot interrupt a query, so the kernel runs them here, where it can kill them.
import { statSync } from "node:fs";
import { join } from "node:path";
import { KiB, type Limits } from "../../../../src/limits.ts";
import { encodeFrame, FrameReader } from "../../../../src/protocol/frames.ts";
import { MESSAGE, type Message, type Outcome, type Task } from "../messages.ts";
import { explain } from "./connect.ts";
import { Sql } from "./sql.ts";
import { Vectors } from "./vectors.ts";

// Only a collection frees a statement with its values, and with the last of them a connection's files. It takes as long
// as dozens of statements, so it waits until there is enough to free. A small task weighs 1.
const COLLECT_AT = 512;
const CONNECTION_WEIGHT = 8;
const BYTES_A_WEIGHT = 16 * KiB;
let garbage = 0;

interface Connection {
  /** It knows something that a new one would not. The kernel then sends it one call's tasks alone, until "close". */
  readonly hasState: boolean;
  close(): void;
}

/** The last connection, kept open for the next task. One to a file that has been erased meanwhile is not used again. */
class LastConnection<Kind extends Connection> {
  current: Kind | undefined;
  #file = "";
  #inode: bigint | undefined;

  to(file: string, open: (file: string) => Kind): Kind {
    const kept = file === this.#file ? this.current : undefined;
    if (kept && (kept.hasState || this.#inode === inodeOf(file))) return kept;
    this.close();
    garbage += CONNECTION_WEIGHT;
    this.current = open(file);
    this.#file = file;
    this.#inode = inodeOf(file);
    return this.current;
  }

  close(): void {
    const { current } = this;
    this.current = undefined;
    current?.close();
  }
}

// No other file gets the number of one that is still open.
function inodeOf(file: string): bigint | undefined {
  return statSync(file, { bigint: true, throwIfNoEntry: false })?.ino;
}

const folder = process.argv[2] as string;
const limits: Limits = JSON.parse(process.argv[3] as string);
const sql = new LastConnection<Sql>();
const vectors = new LastConnection<Vectors>();

function attempt(task: Exclude<Task, "close">, blobs: Uint8Array | null): Omit<Outcome, "hasState" | "inTransaction"> {
  const { work, tenant, maxBytes } = task;
  try {
    if ("sql" in work) {
      const db = sql.to(join(folder, `${tenant}.sql`), (file) => new Sql(file, limits));
      return { packed: db.perform(work, blobs, maxBytes), fileBytes: db.fileBytes };
    }
    const index = vectors.to(join(folder, `${tenant}.vectors`), (file) => new Vectors(file, limits));
    return { packed: index.perform(work, blobs, maxBytes), fileBytes: index.fileBytes };
  } catch (error) {
    return { error: explain(error, limits, maxBytes) };
  }
}

function answer(task: Task, blobs: Uint8Array | null): Outcome {
  if (task === "close") sql.close();
  const done = task === "close" ? {} : attempt(task, blobs);
  return { ...done, hasState: sql.current?.hasState ?? false, inTransaction: sql.current?.inTransaction ?? false };
}

function send({ packed, ...rest }: Outcome): void {
  process.stdout.write(
    encodeFrame([0, JSON.stringify({ ...rest, textBytes: packed?.textBytes }), packed?.bytes ?? null]),
  );
}

function collect(): void {
  garbage = 0;
  gc?.();
}

const whenIdle = setTimeout(() => {
  for (const kept of [sql, vectors]) if (!kept.current?.hasState) kept.close();
  collect();
}, 100);

const reader = new FrameReader<Message>(MESSAGE, 2 ** 31, ([, text, blobs]) => {
  send(answer(JSON.parse(text), blobs));
  garbage += 1 + (text.length + (blobs?.length ?? 0)) / BYTES_A_WEIGHT;
  if (garbage >= COLLECT_AT) collect();
  whenIdle.refresh();
});
process.stdin.on("data", (chunk: Buffer) => reader.push(chunk));
// The first outcome says that the process is ready.
send({ hasState: false, inTransaction: false });
