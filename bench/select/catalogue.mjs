import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";

const rowsOf = (name) => parse(readFileSync(new URL(name, import.meta.url)), { columns: true });

/** Both were written by a model, before the search was. */
export const TOOLS = rowsOf("tools.csv");
export const QUERIES = rowsOf("queries.csv");
/** By the same model, for the other 50 tools. The search has not been tuned on these. */
export const HELD_OUT = rowsOf("held-out.csv");

/** One plugin for each row, in a new folder. */
export function writePlugins(dir, rows) {
  for (const [index, { capability, description, tags, use_cases }] of rows.entries()) {
    const manifest = {
      ...{ id: `p${index}`, version: "1.0.0", sdk_version: 1, author: "Bench", entrypoint: "index.js", description },
      ...{ tags: tags.split(";"), use_cases: use_cases.split(";"), capabilities: [{ id: capability, description }] },
    };
    mkdirSync(join(dir, manifest.id), { recursive: true });
    writeFileSync(join(dir, manifest.id, "plugin.json"), JSON.stringify(manifest));
    writeFileSync(join(dir, manifest.id, "index.js"), "export default { execute() {} };");
  }
  return dir;
}

/** The queries whose tool is not among the first `topK`. */
export async function misses(kernel, topK, queries = QUERIES) {
  const missed = [];
  for (const { query, capability } of queries) {
    const found = (await kernel.select(query, { topK })).map((each) => each.capability);
    if (!found.includes(capability)) missed.push({ query, capability, found });
  }
  return missed;
}
