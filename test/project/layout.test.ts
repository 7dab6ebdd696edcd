// The import directions of docs/architecture.md.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";

/** Each line may import the lines above it. */
const HOST = [
  ["store"],
  ["walls"],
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
  if (FRONTS.includes(part)) return toPart === "kernel";
  return lineOf(toPart) >= 0 && lineOf(toPart) < lineOf(part);
}

test("every import goes in an allowed direction", () => {
  const imports = ["src", "host", "sandbox", "plugins"]
    .flatMap((side) => readdirSync(join(ROOT, side), { recursive: true }).map((name) => join(side, name)))
    .filter((file) => /\.tsx?$/.test(file) && !file.endsWith(".test.ts"))
    .flatMap((file) => {
      const found = readFileSync(join(ROOT, file), "utf8").matchAll(
        /(?:^(?:import|export|\}).* from |^import |\bimport\()"([^"]+)"/gm,
      );
      return [...found].map(([, name]) => [file, name]);
    });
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
