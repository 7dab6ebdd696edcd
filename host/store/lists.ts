import { type Limits, limitExceeded } from "../../src/limits.ts";
import { collect, type Steps } from "./turns.ts";

/** As `collect`, but it stops reading at `listBytes`, and refuses with `problem`. */
export function collectWithin<Item, Shown>(
  items: Iterable<Item>,
  show: (item: Item) => Shown,
  limits: Limits,
  problem: string,
): Steps<Shown[]> {
  let bytes = 0;
  return collect(items, (item) => {
    const shown = show(item);
    bytes += Buffer.byteLength(JSON.stringify(shown));
    if (bytes > limits.listBytes) throw limitExceeded(problem, limits, "listBytes");
    return shown;
  });
}
