import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { folder } from "../support/files.ts";
import { codeFor, indent, open, plugin } from "../support/kernel.ts";

export const ADA = { userId: "ada", sessionId: "s1" };
export const BO = { userId: "bo", sessionId: "s1" };

const TOP = `const codeOf = (work) => work.then(() => "allowed", (error) => error.code);
const failure = (work) => work.then(() => "allowed", (error) => ({ ...error, message: error.message }));
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));`;

const PYTHON_TOP = `
async def code_of(work):
    try: await work; return "allowed"
    except GloveboxError as error: return error.code`;

/**
 * A plugin with these grants, and its kernel. Each handler returns a value, which `run` gives. They may use `codeOf`
 * and `failure`, which turn a rejection into data, and `pause`.
 */
export async function granted(grants, handlers, { kernel: options = {}, entry = {}, ...manifest } = {}) {
  const permissions = [...new Set(grants.map((grant) => grant.permission ?? grant))];
  const code = codeFor(manifest.runtime);
  const wrapped = Object.entries(handlers).map(([name, body]) => [
    name,
    code(
      `return { observations: { value: (await (async () => {\n${body}\n})()) ?? null } };`,
      `\nasync def value():\n${indent(body, 4)}\nreturn {"observations": {"value": await value()}}`,
    ),
  ]);
  const path = plugin("acme.keeper", Object.fromEntries(wrapped), {
    permissions,
    top: code(TOP, PYTHON_TOP),
    ...manifest,
  });
  const kernel = await open({ ...options, plugins: [{ path, grants, ...entry }] });
  const run = async (name, who = ADA) => {
    const { error, observations } = await kernel.call(name, {}, who);
    expect(error).toBeUndefined();
    return observations.value;
  };
  return { kernel, path, run };
}

/** Runs one body, and gives its value. */
export async function once(grants, body, more = {}) {
  return (await granted(grants, { it: body }, more)).run("it");
}

export function filesUnder(dir) {
  const entries = readdirSync(dir, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}

export function filesHolding(dir, text) {
  return filesUnder(dir).filter((path) => path.includes(text) || contentOf(path).includes(text));
}

/** A database's log may go between the listing and the reading. */
function contentOf(path) {
  try {
    return readFileSync(path);
  } catch (error) {
    if (error.code !== "ENOENT") throw error;
    return readFileSync(path.replace(/-(wal|shm)$/, ""));
  }
}

/** A folder with a contract whose target is `labels.csv`. `close` runs it, which closes that file. */
export function challenge() {
  const dir = folder({
    "labels.csv": "id,label\n1,CANARY\n",
    "guess.csv": "id,label\n1,a\n",
    "contract.yaml": `name: closing
artifacts: { guess: { path: guess.csv } }
evaluations: { e: { evaluator: eval.classification, targets: { labels: labels.csv } } }
steps: [{ id: s, capability: eval.classification, inputs: { evaluation_id: e }, artifacts: { predictions: guess } }]`,
  });
  const close = async (kernel) => expect((await kernel.run(join(dir, "contract.yaml"))).status).toBe("succeeded");
  return { dir, close };
}

export const ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
