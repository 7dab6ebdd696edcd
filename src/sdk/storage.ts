import type { JsonObject } from "../values/json.ts";

export interface FileEntry {
  name: string;
  /** `other` is a link, a pipe or a device. None of those can be read. */
  kind: "file" | "folder" | "other";
  /** In bytes. 0 for all but files. */
  size: number;
}

/** A relative path is in this scope's workspace. An absolute one must be in a granted folder. */
export interface Files {
  /** Reading and listing need `file_read`. */
  read(path: string): Promise<Uint8Array>;
  readText(path: string): Promise<string>;
  /** For a file of any size. */
  stream(path: string): ReadableStream<Uint8Array>;
  /** One folder's entries, by name. Default: the workspace. */
  list(path?: string): Promise<FileEntry[]>;
  /** Needs `file_write`. Makes missing folders, and replaces the file whole or not at all. */
  write(
    path: string,
    content: string | Uint8Array | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array | string>,
    options?: { executable?: boolean },
  ): Promise<void>;
  /** Needs `file_write`. What is not there is no error. */
  remove(path: string, options?: { recursive?: boolean }): Promise<void>;
  /** The workspace's path on the host. Only for an `unjailed` plugin with `system_call`. */
  workspacePath(): Promise<string>;
}

export interface ExecOptions {
  /** A folder in the workspace. */
  cwd?: string;
  /** Laid over `PATH`, `HOME`, `TMPDIR` and `LANG`. Nothing is inherited. */
  env?: Record<string, string>;
  stdin?: string | Uint8Array;
  /** Files in the workspace that take the output, in place of the result. They may be the same. */
  stdoutFile?: string;
  stderrFile?: string;
  /** The call's own deadline holds in any case. */
  timeoutMs?: number;
  /** For the whole process tree. Default, and at most: the plugin's own limit. */
  memoryMb?: number;
  /** Kills the whole process tree. */
  signal?: AbortSignal;
  /** Runs it with the operator's whole account. Only for an `unjailed` plugin. */
  unjailed?: boolean;
}

export interface ExecResult {
  /** 128 and the signal's number, if one ended it. */
  exitCode: number;
  stdout: string;
  stderr: string;
}

/** Why a program was refused or stopped, with what it had printed by then. */
export interface ExecError extends Error {
  code: string;
  stdout: string;
  stderr: string;
}

/** An integer is a `bigint` only where a `number` cannot hold it exactly. */
export type SqlValue = string | number | bigint | Uint8Array | null;
/** A boolean is bound as 0 or 1, and a `Date` as its ISO text. */
export type SqlParam = SqlValue | boolean | Date;
/** A list for `?`, or an object for `:name`. */
export type SqlParams = SqlParam[] | Record<string, SqlParam>;

export interface SqlChanges {
  changes: number;
  lastInsertRowid: number | bigint;
}

/** This plugin's SQLite database for this user. A call's statements run in order, on one connection. */
export interface Database {
  /** One statement. Gives its rows. */
  query<Row = Record<string, SqlValue>>(sql: string, params?: SqlParams): Promise<Row[]>;
  /** One statement. Gives what it changed. */
  run(sql: string, params?: SqlParams): Promise<SqlChanges>;
  /** Any number of statements, with no parameters. */
  exec(sql: string): Promise<void>;
  /** Commits if `work` resolves, and rolls back if it rejects or the call ends first. It does not nest. */
  transaction<Result>(work: (db: Database) => Promise<Result>): Promise<Result>;
}

export type Vector = number[] | Float32Array | Float64Array;

export interface VectorMatch {
  id: string;
  /** The cosine: 1 is the same direction, and -1 the opposite. */
  score: number;
  metadata: JsonObject;
}

/** This plugin's index for this user. All its vectors have the same length. */
export interface Vectors {
  /** Stores all of the items, or none. */
  upsert(items: { id: string; vector: Vector; metadata?: JsonObject }[]): Promise<void>;
  /** The `k` nearest (default 10), best first, of those whose metadata has every value in `where`. */
  query(
    vector: Vector,
    k?: number,
    options?: { where?: Record<string, string | number | boolean | null> },
  ): Promise<VectorMatch[]>;
  remove(ids: string[]): Promise<void>;
}

/** The parts of `ctx` that keep data or run programs. */
export interface StorageContext {
  readonly files: Files;
  /** Needs `database_access`. */
  readonly db: Database;
  /** Needs `vector_store`. */
  readonly vectors: Vectors;
  /** Needs `system_call`. No shell reads the arguments. It resolves for any exit code, and rejects with an `ExecError`. */
  exec(program: string, args?: string[], options?: ExecOptions): Promise<ExecResult>;
}
