export function address(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value || value === 0 ? [[name, `${value}`]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const pageOf = (list: "plugins" | "runs" | "evaluations" | "artifacts", id: string) =>
  `/${list}/${encodeURIComponent(id)}`;

export const short = (id: string) => id.slice(0, 8);

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
