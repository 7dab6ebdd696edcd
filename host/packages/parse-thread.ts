// The program of a thread that parses one manifest or contract.
import { serialize } from "node:v8";
import { parentPort, workerData } from "node:worker_threads";
import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { parseContract } from "../../src/formats/parse-contract.ts";
import type { Limits } from "../../src/limits.ts";

export interface ParseOrder {
  kind: "manifest" | "contract";
  text: string;
  file: string;
  limits: Limits;
}

export interface Parsed {
  value: object;
  /** The objects in `value` that have no prototype. A copy between threads gives them one. */
  bare: object[];
  /** A contract's lines, which stay packed unless there is a problem to report. */
  places?: Uint8Array;
}

function parse({ kind, text, file, limits }: ParseOrder): Omit<Parsed, "bare"> {
  if (kind === "manifest") return { value: parseManifest(text, file, limits) };
  const { source, ...value } = parseContract(text, file, limits);
  return { value, places: serialize(source.root) };
}

function bareObjectsIn(value: object): object[] {
  const all = new Set([value]);
  for (const each of all) {
    for (const inner of Object.values(each)) if (typeof inner === "object" && inner !== null) all.add(inner);
  }
  return [...all].filter((each) => Object.getPrototypeOf(each) === null);
}

function answer(order: ParseOrder): Parsed | { error: ErrorInfo } {
  try {
    const parsed = parse(order);
    return { ...parsed, bare: bareObjectsIn(parsed.value) };
  } catch (error) {
    return { error: errorInfo(error) };
  }
}

parentPort?.postMessage(answer(workerData));
