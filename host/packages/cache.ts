import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import * as fs from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { MiB } from "../../src/limits.ts";
import { codeOf, ifThere } from "../store/files.ts";
import { sha256 } from "../store/part.ts";
import type { BundledCode } from "./bundle.ts";
import { readSdk } from "./compile.ts";
import { readContainer, writeContainer } from "./container.ts";
import type { PackageOptions } from "./disk.ts";
import type { Tree } from "./tree.ts";
import { BANNER } from "./wrapper.ts";

export const CACHE_BYTES = 256 * MiB;
const CACHE_ENTRIES = 2_000;
const SEAL_LENGTH = 64;

/** Each question that bundling put to the tree, and its answer. The same answers give the same bundle. */
type Observation = [question: "find" | "read" | "list", path: string, answer: string];

interface Header {
  observations: Observation[];
  /** What was read, to hold against a limit that has been lowered since. */
  bytes: number;
  codeDigest: string;
  hashes: string[];
}

const summary = (answer: unknown): string =>
  answer instanceof Uint8Array ? sha256(answer) : JSON.stringify(answer ?? null);

/**
 * Gives the stored code if the tree still answers as it did, by content and never by date. Otherwise it bundles.
 * `identity` is all else that the code depends on, and `room` what the assets leave of `limits.packageBytes`.
 */
export async function cached(
  tree: Tree,
  identity: string[],
  room: number,
  { dataDir, tenantDir }: PackageOptions,
  bundle: (tree: Tree) => Promise<BundledCode>,
): Promise<BundledCode> {
  const require = createRequire(import.meta.url);
  const tools = ["glovebox", "esbuild"].map((name) => require(`${name}/package.json`).version);
  const folder = join(dataDir, "bundles");
  const name = sha256(JSON.stringify([identity, tools, sha256(readSdk()), BANNER]));
  const file = join(folder, name);
  // Tenants share the cache, so each keeps a note of what its removal must take out.
  if (tenantDir) {
    // Not recursive, which would bring back the folder of a tenant that has been removed.
    await fs.mkdir(join(tenantDir, "bundles")).catch((error) => codeOf(error) === "EEXIST" || Promise.reject(error));
    await fs.writeFile(join(tenantDir, "bundles", name), "");
  }
  // The cache only saves time, so a missing, damaged or unwritable one is no failure.
  const stored = await load(file, tree, room).catch(() => undefined);
  if (stored) return stored;

  const observations = new Map<string, Observation>();
  let bytes = 0;
  const noted = <T>(question: Observation[0], path: string, answer: T): T => {
    const observation: Observation = [question, path, summary(answer)];
    // Keyed by the answer too: a file that changed meanwhile leaves two, which can never both hold.
    observations.set(observation.join("\0"), observation);
    if (answer instanceof Uint8Array) bytes += answer.length;
    return answer;
  };
  const bundled = await bundle({
    root: tree.root,
    find: (path) => noted("find", path, tree.find(path)),
    read: (path) => noted("read", path, tree.read(path)),
    list: (path) => noted("list", path, tree.list(path)),
  });
  const { code, sourceMap, ...digests } = bundled;
  const header: Header = { observations: [...observations.values()], bytes, ...digests };
  await store(folder, file, writeContainer("cache", header, [Buffer.from(code), sourceMap])).catch(() => {});
  if (tenantDir && !existsSync(tenantDir)) await fs.rm(file, { force: true });
  return bundled;
}

/** Takes a tenant's code out of the cache. Another tenant that has the same code bundles it again. */
export async function forgetBundles(dataDir: string, tenantDir: string): Promise<void> {
  for (const name of (await ifThere(fs.readdir(join(tenantDir, "bundles")))) ?? []) {
    await fs.rm(join(dataDir, "bundles", name), { force: true });
  }
}

async function load(file: string, tree: Tree, room: number): Promise<BundledCode | undefined> {
  const sealed = await fs.readFile(file);
  const body = sealed.subarray(SEAL_LENGTH);
  const container = sealed.toString("latin1", 0, SEAL_LENGTH) === sha256(body) && readContainer("cache", body);
  if (!container) return undefined;
  const { observations, bytes, codeDigest, hashes } = container.header as Header;
  // In order, so that nothing is read before the `find` that allowed it has been confirmed.
  if (bytes > room || !observations.every(([question, path, answer]) => summary(tree[question](path)) === answer)) {
    return undefined;
  }
  await fs.utimes(file, new Date(), new Date());
  const [code, sourceMap] = container.parts as [Buffer, Buffer];
  return { code: code.toString(), sourceMap: Buffer.from(sourceMap), codeDigest, hashes };
}

async function store(folder: string, file: string, body: Buffer): Promise<void> {
  await fs.mkdir(folder, { recursive: true, mode: 0o700 });
  const draft = `${file}.${randomUUID()}`;
  try {
    await fs.writeFile(draft, [sha256(body), body], { mode: 0o600 });
    await fs.rename(draft, file);
  } finally {
    await fs.rm(draft, { force: true });
  }
  await evict(folder);
}

/** Keeps the entries that were used last. */
async function evict(folder: string): Promise<void> {
  const paths = (await fs.readdir(folder)).map((name) => join(folder, name));
  const found = await Promise.allSettled(paths.map(async (path) => ({ path, stats: await fs.stat(path) })));
  const entries = found.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  let bytes = 0;
  for (const [index, { path, stats }] of entries.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs).entries()) {
    bytes += stats.size;
    if (bytes > CACHE_BYTES || index >= CACHE_ENTRIES) await fs.rm(path, { force: true });
  }
}
