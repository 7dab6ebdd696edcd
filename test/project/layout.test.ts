// The import directions of docs/architecture.md.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";

/** Each line may import the lines above it. */
const HOST = [
  ["store"],
  ["jail"],
  ["packages"],
  ["runtimes"],
  ["authority"],
  ["budget"],
  ["supervisor"],
  ["registry"],
  ["services"],
  ["invoke"],
  ["evaluations", "executors"],
  ["calls"],
  ["runs", "tools"],
  ["kernel"],
  ["mcp", "console", "testing"],
  ["http"],
  ["cli"],
];
const FRONTS = ["mcp", "console", "testing"];
const lineOf = (part) => HOST.findIndex((line) => line.includes(part));

function mayImport(file, name) {
  const [side, part] = file.split("/");
  if (!name.startsWith(".")) {
    if (side === "src" || file.startsWith("sandbox/guest/")) return !name.startsWith("node:");
    return side !== "plugins" || name === "glovebox/sdk" || !name.startsWith("glovebox");
  }
  const [toSide, toPart] = join(dirname(file), name).split("/");
  if (side === "plugins") return toSide === "plugins" && toPart === part;
  if (toSide === "src") return true;
  if (toSide !== side) return false;
  if (side !== "host" || toPart === part) return true;
  if (part === "http") return toPart === "kernel" || toPart === "mcp";
  if (FRONTS.includes(part)) return toPart === "kernel";
  return lineOf(toPart) >= 0 && lineOf(toPart) < lineOf(part);
}

/** Each import as [file, name], type-only ones included. */
const imports = ["src", "host", "sandbox", "plugins"]
  .flatMap((side) => readdirSync(join(ROOT, side), { recursive: true }).map((name) => join(side, name)))
  .filter((file) => /\.tsx?$/.test(file) && !file.endsWith(".test.ts"))
  .flatMap((file) => importsIn(readFileSync(join(ROOT, file), "utf8")).map((name) => [file, name]));

function importsIn(source) {
  const found = source.matchAll(/(?:^(?:import|export|\}).* from |^import |\bimport\()"([^"]+)"/gm);
  return [...found].map(([, name]) => name);
}

/** One cycle for each import that closes one, as "a -> b -> a". */
function cyclesIn(imports) {
  const targets = new Map(imports.map(([file]) => [file, new Set()]));
  for (const [file, name] of imports) {
    if (name.startsWith(".")) targets.get(file).add(join(dirname(file), name));
  }
  const cycles = [];
  const visited = new Set();
  function visit(file, path) {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" -> "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of targets.get(file) ?? []) visit(target, [...path, file]);
  }
  for (const file of targets.keys()) visit(file, []);
  return cycles;
}

test("every import goes in an allowed direction", () => {
  expect(imports.length).toBeGreaterThan(1000);
  expect(imports.filter(([file, name]) => !mayImport(file, name))).toEqual([]);
});

test("the rule refuses each wrong direction", () => {
  const wrong = [
    ["src/errors.ts", "node:fs"],
    ["src/errors.ts", "../host/store/index.ts"],
    ["host/store/store.ts", "../calls/calls.ts"],
    ["host/runs/run.ts", "../tools/names.ts"],
    ["host/mcp/server.ts", "../store/index.ts"],
    ["host/kernel/core.ts", "../../sandbox/guest/guest.ts"],
    ["sandbox/guest/guest.ts", "../../host/store/index.ts"],
    ["plugins/eval/index.ts", "../../src/errors.ts"],
  ];
  expect(wrong.filter(([file, name]) => mayImport(file, name))).toEqual([]);
});

test("no file imports itself through others, even for a type", () => {
  expect(cyclesIn(imports).join("\n")).toBe("");
});

test("the rule finds a cycle that a type closes, and none where two files share an import", () => {
  const cyclesWith = (last) => {
    const sources = {
      "host/x/a.ts": 'import { b } from "./b.ts";\nimport { c } from "./inner/c.ts";',
      "host/x/b.ts": 'export {\n  c as b,\n} from "./inner/c.ts";',
      "host/x/inner/c.ts": last,
    };
    return cyclesIn(Object.entries(sources).flatMap(([file, text]) => importsIn(text).map((name) => [file, name])));
  };
  expect(cyclesWith('import "node:fs";')).toEqual([]);
  expect(cyclesWith('import type { A } from "../a.ts";')).toEqual([
    "host/x/a.ts -> host/x/b.ts -> host/x/inner/c.ts -> host/x/a.ts",
  ]);
});

test("one file calls a pool, and one claims the access to private artifacts", () => {
  const files = readdirSync(join(ROOT, "host"), { recursive: true }).filter((name) => name.endsWith(".ts"));
  const holding = (pattern) => files.filter((name) => pattern.test(readFileSync(join(ROOT, "host", name), "utf8")));
  expect(holding(/\bpool\.run\(/)).toEqual(["invoke/invoke.ts"]);
  expect(holding(/PrivateAccess\.claim\(/)).toEqual(["evaluations/sealed.ts"]);
});
