import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { generatedPages } from "../../scripts/reference.ts";
import { ERROR_CODES } from "../../src/errors.ts";
import { ROOT } from "../support/files.ts";

const PAGES = [
  "README.md",
  "CHANGELOG.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const read = (file) => readFileSync(join(ROOT, file), "utf8");
const proseOf = (file) => read(file).replace(/^```.*?^```/gms, "");

/** As GitHub makes them. */
const anchorsOf = (file) =>
  (proseOf(file).match(/(?<=^#+ ).*/gm) ?? []).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );

test("every link in the README and the docs leads to a file, and to a heading in it", () => {
  const links = PAGES.flatMap((page) =>
    [
      ...proseOf(page)
        .replace(/`[^`\n]*`/g, "")
        .matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]*))?[^)]*\)/g),
    ].map(([, path, anchor]) => ({
      page,
      file: path ? join(dirname(page), decodeURI(path)) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(100);
  const isSound = ({ file, anchor }) => existsSync(join(ROOT, file)) && (!anchor || anchorsOf(file).includes(anchor));
  expect(links.filter((link) => !isSound(link))).toEqual([]);
});

test("every error code has its cause and its fix", () => {
  const rows = [...read("docs/errors.md").matchAll(/^\| `(\w+)` \| [^|]{15,} \| [^|]{15,} \|$/gm)];
  expect(rows.map(([, code]) => code).sort()).toEqual([...ERROR_CODES].sort());
});

test.each(generatedPages())("%s has the table that the code holds now", (page, text) => {
  expect(read(page), "Run: npm run docs").toBe(text);
});

test("the README leads to every page", () => {
  const linked = read("README.md");
  expect(PAGES.filter((page) => page !== "README.md" && !linked.includes(`](${page}`))).toEqual([]);
});
