export function address(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value || value === 0 ? [[name, `${value}`]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const pageOf = (list: "plugins" | "runs" | "artifacts", id: string) => `/${list}/${encodeURIComponent(id)}`;

export const count = (value: number) => value.toLocaleString("en-US");

export const counted = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Six digits, for what the kernel has not rounded. */
export const amount = (value: number) => (Number.isInteger(value) ? count(value) : `${Number(value.toPrecision(6))}`);

export function duration(ms: number): string {
  if (ms < 1_000) return `${Number(ms.toPrecision(ms < 1 ? 2 : 3))} ms`;
  if (ms < 60_000) return `${Number((ms / 1_000).toPrecision(3))} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1_000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const short = (id: string) => id.slice(0, 8);

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
