import { unescape as unescapeUrl } from "node:querystring";
import { MAX_REDIRECTS, type ResponseHead } from "../../../src/protocol/network.ts";

const KEPT_REDIRECTS = 128;

/** A client other than `fetch` follows redirects by itself. This remembers where they led, since secrets depend on it. */
export class Redirects {
  readonly #via = new Map<string, string[]>();

  /** The origins whose redirects named this URL. */
  take(url: URL): URL[] {
    const via = this.#via.get(placeOf(url)) ?? [];
    this.#via.delete(placeOf(url));
    return via.map((origin) => new URL(origin));
  }

  note(from: URL, via: URL[], { status, headers }: ResponseHead): void {
    const location = headers.find(([name]) => name === "location")?.[1];
    if (status < 300 || status > 399 || location === undefined || !URL.canParse(location, from.href)) return;
    if (this.#via.size >= KEPT_REDIRECTS) this.#via.delete(this.#via.keys().next().value as string);
    // A header's bytes come as Latin-1, and clients read those of a location as UTF-8.
    const escaped = location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
    const origins = new Set([...via, from].map(({ origin }) => origin));
    const to = URL.canParse(escaped, from.href) ? escaped : location;
    this.#via.set(placeOf(new URL(to, from)), [...origins].slice(0, MAX_REDIRECTS));
  }
}

/** Clients escape a path and a query in different ways. */
const placeOf = ({ origin, pathname }: URL) => origin + unescapeUrl(pathname.slice(0, 3072)).slice(0, 256);
