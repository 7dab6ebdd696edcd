// The public API, as the compiler declares it. After a deliberate change: npx vitest run test/project/api --update
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";

const ENTRIES = { glovebox: "host/kernel", "glovebox/sdk": "src/sdk", "glovebox/testing": "host/testing" };
const DECLARATION = /^(export )?(?:declare )?(?:abstract )?(?:class|interface|type|const|function) (\w+)/;

const out = folder();
await promisify(execFile)(
  join(ROOT, "node_modules/.bin/tsc"),
  ["-p", "tsconfig.types.json", "--noCheck", "--outDir", out],
  { cwd: ROOT },
);

/** The compiler starts each statement in the first column. */
function statementsOf(file) {
  const text = readFileSync(file, "utf8").replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, "");
  return text.split(/\n(?=[a-z])/).map((statement) => statement.trim().replaceAll("    ", "  "));
}

/** The name that an import or a re-export gives, the name that it takes, and where from. */
function linksOf(file, keyword) {
  return statementsOf(file).flatMap((statement) => {
    const [, list, path] = new RegExp(`^${keyword} (?:type )?(\\*|{.*}) from "(\\..*)"`, "s").exec(statement) ?? [];
    if (!list) return [];
    const from = join(dirname(file), path.replace(/\.ts$/, ".d.ts"));
    const names = list === "*" ? exportsOf(from) : list.replace(/[{}]|\btype /g, "").match(/\w+( as \w+)?/g);
    return names.map((name) => ({ name: name.split(" ").at(-1), original: name.split(" ")[0], from }));
  });
}

function exportsOf(file) {
  const own = statementsOf(file).flatMap((statement) =>
    DECLARATION.exec(statement)?.[1] ? DECLARATION.exec(statement)[2] : [],
  );
  return [...new Set([...own, ...linksOf(file, "export").map(({ name }) => name)])].sort();
}

const found = new Map();
function declarationOf(file, name) {
  const key = `${file}:${name}`;
  if (found.has(key)) return found.get(key);
  const text = statementsOf(file)
    .filter((statement) => DECLARATION.exec(statement)?.[2] === name)
    .join("\n");
  const link = !text && [...linksOf(file, "import"), ...linksOf(file, "export")].find((each) => each.name === name);
  found.set(
    key,
    text
      ? { file, name, text: text.replace(/^(export )?(declare )?/gm, "") }
      : link && declarationOf(link.from, link.original),
  );
  return found.get(key);
}

test("the public API is the checked-in one", async () => {
  const lines = [];
  const shown = new Set();
  for (const [name, source] of Object.entries(ENTRIES)) {
    const file = join(out, source, "index.d.ts");
    expect(existsSync(file)).toBe(true);
    lines.push(`// ==== ${name} ====`);
    for (const each of exportsOf(file).map((exported) => declarationOf(file, exported))) {
      lines.push(shown.has(each) ? `${each.name}, as above` : each.text);
      shown.add(each);
    }
  }
  const hidden = [];
  // A set's loop also visits what is added during it.
  for (const { file, text } of shown) {
    for (const word of new Set(text.replace(/"[^"]*"/g, "").match(/\b[A-Z]\w*/g))) {
      const used = declarationOf(file, word);
      if (used && !shown.has(used)) hidden.push(used);
      if (used) shown.add(used);
    }
  }
  lines.push(
    "// ==== Named above, but not exported ====",
    ...hidden.sort((a, b) => (a.name < b.name ? -1 : 1)).map(({ text }) => text),
  );
  await expect(`${lines.join("\n\n")}\n`).toMatchFileSnapshot("api.snapshot.txt");
});
