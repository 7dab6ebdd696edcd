import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT } from "../support/files.ts";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const check = (name) => new Ajv({ strictTypes: false }).compile(JSON.parse(read(`dist/schemas/${name}.json`)));
const checks = { "plugin.yaml": check("manifest"), "contract.yaml": check("contract") };
const files = ["examples", "plugins", "templates"]
  .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((name) => join(top, name)))
  .filter((file) => /\/(plugin|contract)\.yaml$/.test(file) && !file.includes("node_modules"));

test("every manifest and contract in the project fits its JSON Schema", () => {
  expect(files.length).toBeGreaterThan(20);
  for (const file of files) {
    const fits = checks[file.split("/").at(-1)];
    fits(parse(read(file), { merge: true }));
    expect(fits.errors, file).toBeNull();
  }
});

test("the schemas refuse slips at every depth", () => {
  const slips = {
    "plugin.yaml": [
      ["author:", "autor:"],
      ["0.1.0", "0.1"],
      ["metrics:", "metric:"],
      ["type: string", "type: text"],
      ["type: string", "type: array, items: { type: object, properties: { a: txt } }"],
    ],
    "contract.yaml": [
      ["steps:", "trust: true\nsteps:"],
      ["inputs:", "input:"],
      ["min: 6", "min: six"],
    ],
  };
  for (const [name, changes] of Object.entries(slips)) {
    for (const change of changes) {
      expect(checks[name](parse(read(`templates/tool/${name}`).replace(...change))), change[1]).toBe(false);
    }
  }
});

test("each template's file points an editor to its schema", () => {
  for (const file of files.filter((name) => name.startsWith("templates"))) {
    const [, schema] = /^# yaml-language-server: \$schema=node_modules\/glovebox\/(.*)/.exec(read(file));
    expect([existsSync(join(ROOT, schema)), schema.includes("contract")]).toEqual([
      true,
      file.endsWith("contract.yaml"),
    ]);
  }
});
