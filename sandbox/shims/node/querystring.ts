type Convert = (text: string) => string;
type Options = { maxKeys?: number; encodeURIComponent?: Convert; decodeURIComponent?: Convert };

const encodePart = (text: unknown) => encodeURIComponent(`${text}`);

function decodePart(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return host.native("url.unescape", text) as string;
  }
}

function parse(query: unknown, separator?: string, equals?: string, options?: Options) {
  const { maxKeys = 1000, decodeURIComponent: custom } = options ?? {};
  const decode = (text: string) => (custom ?? decodePart)(text.replaceAll("+", custom ? "%20" : " "));
  const result: Record<string, string | string[]> = Object.create(null);
  if (typeof query !== "string") return result;
  for (const field of query.split(separator || "&", maxKeys > 0 && maxKeys < Infinity ? maxKeys : undefined)) {
    if (!field) continue;
    const [head = "", ...tail] = field.split(equals || "=");
    const [name, value] = [decode(head), decode(tail.join(equals || "="))];
    const known = result[name];
    if (Array.isArray(known)) known.push(value);
    else result[name] = known === undefined ? value : [known, value];
  }
  return result;
}

const printable = (value: unknown) =>
  ["string", "bigint", "boolean"].includes(typeof value) || Number.isFinite(value) ? `${value}` : "";

function stringify(fields: unknown, separator?: string, equals?: string, options?: Options): string {
  const encode = options?.encodeURIComponent ?? encodePart;
  return Object.entries(typeof fields === "object" ? (fields ?? {}) : {})
    .flatMap(([name, values]) =>
      [values].flat().map((value) => encode(name) + (equals || "=") + encode(printable(value))),
    )
    .join(separator || "&");
}

export default { parse, stringify, decode: parse, encode: stringify, escape: encodePart, unescape: decodePart };
