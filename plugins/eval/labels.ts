import type { Artifact, EvaluationContext } from "glovebox/sdk";
import { Fault, quote } from "./fault.ts";
import { type Header, sameName } from "./header.ts";
import type { IdIndex } from "./id-index.ts";
import { indexIds } from "./ids.ts";
import { type Column, readTable, requireFilled, take } from "./table.ts";

const SUMMARY = /^(?:(?:grand |sub)?totals?|sum|average|mean|count):?$/i;

/** The part of `ctx.evaluation` that says which rows are scored. */
export type Split = Pick<EvaluationContext, "rows" | "select">;

/** In an attempt this holds no held-back label, so nothing that is computed from it can depend on one. */
export interface Labels {
  idName: string;
  /** Every id that predictions must cover, with its row. */
  index: IdIndex;
  /** The rows to score. */
  rows: number[];
  /** Their labels. */
  scored: Column;
  /**
   * The labels that attempts are scored on. Whatever can refuse predictions looks at these alone, at the close too, so
   * that the close accepts what an attempt did.
   */
  feedback: Column;
}

export async function readLabels(file: Artifact, split: Split): Promise<Labels> {
  const { ids, columns } = await readTable(file, { choose });
  const [values, usage] = columns as [Column, Column?];
  if (ids.cells.length === 0) throw new Fault("ID_MISMATCH", "It has no rows below its header. Add the labels.");
  const index = indexIds(ids);
  refuseSummaryRow(ids);

  const all = index.ids;
  const { used, heldBack } = usage ? readUsage(usage, all) : { used: all, heldBack: undefined };
  const selected = split.select(used, heldBack);
  const rows = rowsOf(selected, all);
  const scored = take(values, rows);
  requireFilled(scored, ids);
  const labels = { idName: ids.name, index, rows, scored, feedback: scored };
  if (split.rows !== "held_back") return labels;

  const isScored = new Uint8Array(all.length);
  for (const row of rows) isScored[row] = 1;
  const feedbackRows = rowsOf(used, all).filter((row) => !isScored[row]);
  return { ...labels, feedback: take(values, feedbackRows) };
}

/** `some` is in the order of `all`, so one pass finds them. Looking up a million ids takes far longer. */
function rowsOf(some: string[], all: string[]): number[] {
  let row = -1;
  return some.map((id) => {
    do row++;
    while (row < all.length && all[row] !== id);
    return row;
  });
}

/** The labels, and then Usage if there is one. With no other column beside it, Usage is what is predicted. */
function choose({ names, others, line }: Header): number[] {
  const usage = others.length === 2 ? others.filter((at) => sameName(names[at] as string, "usage")) : [];
  const values = others.filter((at) => !usage.includes(at));
  if (values.length === 1 && !sameName(names[values[0] as number] as string, "id")) return [...values, ...usage];
  const fix = "Keep the ids, one column of labels and, if you choose the held-back rows yourself, one named Usage.";
  throw new Fault("BAD_HEADER", `The header is ${quote(names.join(", "))}. ${fix}`, line);
}

function readUsage({ cells, lines }: Column, ids: string[]): { used: string[]; heldBack: string[] } {
  const usages = cells.map((cell, row) => {
    if (/^(?:public|private|ignored)$/i.test(cell)) return cell.toLowerCase();
    throw new Fault("BAD_ROW", `Its Usage is ${quote(cell)}. Write Public, Private or Ignored.`, lines[row]);
  });
  const used = ids.filter((_, row) => usages[row] !== "ignored");
  if (used.length === 0) throw new Fault("BAD_ROW", "Every row is Ignored. Make some Public or Private.", lines[0]);
  return { used, heldBack: ids.filter((_, row) => usages[row] === "private") };
}

/** No predictions would have such a row, so every attempt would fail. Among ids that are words, "total" may be one. */
function refuseSummaryRow({ name, cells, lines }: Column): void {
  const words = cells.filter((id) => !/\d/.test(id));
  if (words.length === cells.length || !words.every((id) => SUMMARY.test(id) || sameName(id, name))) return;
  const [word] = words;
  if (word === undefined) return;
  const message = `The row ${quote(word)} looks like a summary or a second header. Remove it, or give it another id.`;
  throw new Fault("BAD_ROW", message, lines[cells.indexOf(word)]);
}
