import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { conditions, goalTable } from "./tables.mjs";

const BETWEEN_MARKS = /(?<=<!-- results -->\n).*(?=<!-- end of results -->)/s;

/** Replaces the results in `performance.md`, and the chart beside it. */
export function writePage(docs, report, chart) {
  const file = join(docs, "performance.md");
  const page = readFileSync(file, "utf8");
  if (!BETWEEN_MARKS.test(page)) throw new Error(`${file} lacks <!-- results --> and <!-- end of results -->.`);
  const picture = "![The medians of every entrant, as bars](performance.svg)";
  const parts = [goalTable(report), conditions(report), picture];
  writeFileSync(join(docs, "performance.svg"), chart);
  writeFileSync(
    file,
    page.replace(BETWEEN_MARKS, () => `\n${parts.join("\n\n")}\n\n`),
  );
}
