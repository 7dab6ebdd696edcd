import type { ComponentChildren } from "preact";
import { useQuery } from "../hooks.ts";

export interface Column<Item> {
  name: string;
  cell(item: Item): ComponentChildren;
  /** On a narrow screen, `extra` is left out, and `long` has a line of its own under the rest of its row. */
  look?: "number" | "long" | "extra" | "number extra";
}

interface TableProps<Item> {
  columns: Column<Item>[];
  items: Item[];
  id(item: Item): string | number;
  /** What opens below an item's row. */
  below?(item: Item): ComponentChildren;
}

export function Table<Item>({ columns, items, id, below }: TableProps<Item>) {
  const rows = items.flatMap((item) => {
    const opened = below?.(item);
    return [
      <tr key={`row ${id(item)}`}>
        {columns.map(({ name, cell, look }) => (
          <td key={name} class={look}>
            {cell(item)}
          </td>
        ))}
      </tr>,
      opened ? (
        <tr key={`below ${id(item)}`} class="opened">
          <td colSpan={columns.length}>{opened}</td>
        </tr>
      ) : null,
    ];
  });
  return (
    <table class="list">
      <thead>
        <tr>
          {columns.map(({ name, look }) => (
            <th key={name} scope="col" class={look}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{rows}</tbody>
    </table>
  );
}

/** For a list that is newest first. The browser's Back goes one page newer. */
export function Pager({ next }: { next?: number }) {
  const { cursor, set } = useQuery();
  if (cursor === undefined && next === undefined) return null;
  const go = (to?: number) => {
    set({ cursor: to });
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  };
  return (
    <nav class="pager" aria-label="Pages">
      <button type="button" disabled={cursor === undefined} onClick={() => go()}>
        Newest
      </button>
      <button type="button" disabled={next === undefined} onClick={() => go(next)}>
        Older
      </button>
    </nav>
  );
}
