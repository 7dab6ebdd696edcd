// The program of a thread that parses one manifest or contract.
import { parentPort, workerData } from "node:worker_threads";
import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { parseContract } from "../../src/formats/parse-contract.ts";
import type { Place } from "../../src/formats/yaml.ts";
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
  places?: string;
}

/** A `Place` as JSON holds it, which is far quicker to pass on than a tree of maps. */
export type PackedPlace = [line: number, source: string | null, keys?: string[], children?: PackedPlace[]];

function pack({ line, source, children }: Place): PackedPlace {
  return children ? [line, null, [...children.keys()], [...children.values()].map(pack)] : [line, source ?? null];
}

function parse({ kind, text, file, limits }: ParseOrder): Omit<Parsed, "bare"> {
  if (kind === "manifest") return { value: parseManifest(text, file, limits) };
  const { source, ...value } = parseContract(text, file, limits);
  return { value, places: JSON.stringify(pack(source.root)) };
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
