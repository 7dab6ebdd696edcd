import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";

const read = (file) => readFileSync(join(ROOT, "docs", file), "utf8");

test("every claim of docs/security.md links to tests that exist", () => {
  const rows = read("security.md").match(/^\| (?!Claim|---).*/gm);
  expect(rows.length).toBeGreaterThan(20);
  for (const row of rows) {
    const links = [...row.matchAll(/\[(.+?)\]\((\.\.\/test\/.+?)\)/g)];
    expect(links, row).not.toEqual([]);
    for (const [, words, file] of links) expect(read(file).includes(words), `${file}: ${words}`).toBe(true);
  }
});
