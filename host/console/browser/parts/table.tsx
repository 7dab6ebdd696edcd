import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { exact } from "../../../../src/figures.ts";
import { type Loading, useQuery } from "../hooks.ts";
import { Loaded } from "./states.tsx";

const ITEMS_AT_FIRST = 10;

export interface Column<Item> {
  name: string;
  cell(item: Item): ComponentChildren;
  /** On a narrow screen, `extra` is left out, and `long` has a line of its own under the rest of its row. */
  look?: "rank" | "number" | "long" | "extra" | "number extra";
}

interface TableProps<Item> {
  columns: Column<Item>[];
  items: Item[];
  id(item: Item, at: number): string | number;
  /** What opens below an item's row. */
  below?(item: Item): ComponentChildren;
}

export function Table<Item>({ columns, items, id, below }: TableProps<Item>) {
  const rows = items.flatMap((item, at) => {
    const opened = below?.(item);
    return [
      <tr key={`row ${id(item, at)}`}>
        {columns.map(({ name, cell, look }) => (
          <td key={name} class={look}>
            {cell(item)}
          </td>
        ))}
      </tr>,
      opened ? (
        <tr key={`below ${id(item, at)}`} class="opened">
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

interface ListingProps<Item> extends Omit<TableProps<Item>, "items"> {
  from: Loading<{ items: Item[]; next?: number }>;
  newestFirst?: boolean;
  /** What shows where there is no item. */
  children: ComponentChildren;
}

/** A table that is read a page at a time. */
export function Listing<Item>({ from, newestFirst, children, ...table }: ListingProps<Item>) {
  return (
    <Loaded from={from}>
      {({ items, next }) => (
        <div class="card">
          {items.length > 0 ? <Table {...table} items={items} /> : children}
          <Pager next={next} newestFirst={newestFirst} />
        </div>
      )}
    </Loaded>
  );
}

/** Rows whose number a plugin may choose, so a long list starts short. `none` stands for an empty one. */
export function Items({ none, children }: { none: string; children: ComponentChildren[] }) {
  const [isWhole, setWhole] = useState(false);
  if (children.length === 0) return <p class="body muted">{none}</p>;
  return (
    <>
      <ul class="items">{isWhole ? children : children.slice(0, ITEMS_AT_FIRST)}</ul>
      {children.length > ITEMS_AT_FIRST && (
        <div class="pager">
          <button type="button" onClick={() => setWhole(!isWhole)}>
            {isWhole ? "Show fewer" : `Show all ${exact(children.length)}`}
          </button>
        </div>
      )}
    </>
  );
}

/** The browser's Back goes one page back. */
export function Pager({ next, newestFirst }: { next?: number; newestFirst?: boolean }) {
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
        {newestFirst ? "Newest" : "First"}
      </button>
      <button type="button" disabled={next === undefined} onClick={() => go(next)}>
        {newestFirst ? "Older" : "Next"}
      </button>
    </nav>
  );
}
