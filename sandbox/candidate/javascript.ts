// A JavaScript candidate: one Node process in a jail, which takes the same orders as tests.py. It guards nothing.
import fs from "node:fs";
import { createRequire } from "node:module";
import { compileFunction } from "node:vm";
import { messageOf } from "../../src/errors.ts";
import {
  type CandidateReply,
  type CandidateRequest,
  Exchange,
  membersOf,
  type Node,
} from "../../src/protocol/plain-data.ts";

const KERNEL = 3;
const FIND = "(__name) => eval(__name)";

type Callable = (...args: unknown[]) => unknown;

const { readSync, writeSync, readFileSync } = fs;
const lent: unknown[] = [];
let find: (name: string) => Callable;

function read(size: number): Buffer {
  const bytes = Buffer.alloc(size);
  for (let at = 0; at < size; ) at += readSync(KERNEL, bytes, at, size - at, null) || process.exit();
  return bytes;
}

function answer(text: string): void {
  const frame = Buffer.from(`    o${text}`);
  frame.writeUInt32BE(frame.length - 4);
  for (let at = 0; at < frame.length; ) at += writeSync(KERNEL, frame, at);
}

/** As CommonJS, or else as a module. A function is found by its name at the top level, or among the exports. */
async function load(source: string, isProgram: boolean): Promise<void> {
  const module = { exports: {} as Record<string, unknown> };
  const require = Object.assign(createRequire("/solution.js"), { main: isProgram ? module : undefined });
  const body = `${source.replace(/^#!.*/, "")}\n;return ${FIND};`;
  let script: Callable | undefined;
  try {
    script = compileFunction(body, ["require", "module", "exports"], { filename: "solution.js" }) as Callable;
  } catch {
    const text = Buffer.from(`${source}\n;export const __find = ${FIND};`).toString("base64");
    module.exports = await import(`data:text/javascript;base64,${text}`);
  }
  const declared = (script?.call(module.exports, require, module, module.exports) ?? module.exports.__find) as Callable;
  find = (name) => (Object.hasOwn(module.exports, name) ? module.exports[name] : declared(name)) as Callable;
}

function lend(value: unknown): Node {
  return ["object", lent.push(value) - 1, true, String(value?.constructor?.name)];
}

async function reply([verb, subject, nodes]: CandidateRequest): Promise<CandidateReply> {
  const exchange = new Exchange(lend, ([, handle]) => lent[Number(handle)]);
  const args = nodes.map(exchange.decode);
  const before = exchange.containers.map(membersOf);
  let kinds: CandidateReply[0] = null;
  let node: Node;
  try {
    node = exchange.encode(await (verb === "load" ? load(subject, false) : find(subject)(...args)));
  } catch (error) {
    kinds = [["solution", error instanceof Error ? error.name : "Error"]];
    exchange.rewind(before.length);
    node = ["tuple", messageOf(error)];
  }
  const changes = before.flatMap((old, number) => {
    const now = membersOf(exchange.container(number));
    const isSame = now.length === old.length && now.every((each, at) => Object.is(each, old[at]));
    return isSame ? [] : [[number, ...now.map(exchange.encode)]];
  });
  return [kinds, node, changes];
}

async function main(): Promise<void> {
  // Standard input is a socket, which cannot be opened by its path.
  const readInput = (path: fs.PathOrFileDescriptor, options: never) =>
    readFileSync(path === "/dev/stdin" ? 0 : path, options);
  Object.assign(fs, { readFileSync: readInput });
  answer("");
  for (;;) {
    const [order, text]: [string, string] = JSON.parse(read(read(4).readUInt32BE()).toString());
    if (order === "run") return load(text, true);
    answer(JSON.stringify(await reply(order === "open" ? ["load", text, [], {}] : JSON.parse(text))));
  }
}

void main();
