import { Body, hasContent, passContent } from "../shared/body.ts";
import { tag } from "../shared/define.ts";
import { URL } from "./url.ts";

/** Options that a request only remembers, with their defaults. */
const SETTINGS = {
  redirect: "follow",
  cache: "default",
  credentials: "same-origin",
  mode: "cors",
  integrity: "",
  keepalive: false,
  referrer: "about:client",
  referrerPolicy: "",
  duplex: "half",
};
type Settings = Record<string, unknown>;

function methodOf(method: string): string {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(method)) throw new TypeError(`'${method}' is not a valid HTTP method.`);
  if (/^(CONNECT|TRACE|TRACK)$/i.test(method)) throw new TypeError(`'${method}' HTTP method is unsupported.`);
  return /^(DELETE|GET|HEAD|OPTIONS|POST|PUT)$/i.test(method) ? method.toUpperCase() : method;
}

function addressOf(input: unknown): string {
  const url = URL.parse(input) as globalThis.URL | null;
  if (!url) throw new TypeError(`Failed to parse URL from ${input}`);
  if (url.username || url.password) throw new TypeError("A request's URL cannot hold credentials. Use a header.");
  return url.href;
}

export class Request extends Body {
  readonly #url: string;
  readonly #method: string;
  readonly #settings: Settings = {};
  #signal: AbortSignal | null | undefined;

  static {
    for (const name of Object.keys(SETTINGS)) {
      Object.defineProperty(Request.prototype, name, {
        configurable: true,
        get(this: Request) {
          return this.#settings[name];
        },
      });
    }
  }

  get destination(): string {
    return "";
  }

  constructor(input: unknown, init?: RequestInit | null) {
    const source = input instanceof Request ? input : undefined;
    super(init?.body, init?.headers ?? source?.headers);
    this.#url = source ? source.#url : addressOf(input);
    this.#method = methodOf(`${init?.method ?? source?.method ?? "GET"}`);
    this.#signal = init?.signal === undefined && source ? source.#signal : init?.signal;
    for (const [name, fallback] of Object.entries(SETTINGS)) {
      this.#settings[name] = (init as Settings | undefined)?.[name] ?? (source ? source.#settings[name] : fallback);
    }
    if (!["follow", "manual", "error"].includes(this.#settings.redirect as string)) {
      throw new TypeError('A request\'s redirect must be "follow", "manual" or "error".');
    }
    if (/^(GET|HEAD)$/.test(this.#method) && (hasContent(this) || (source && hasContent(source)))) {
      throw new TypeError("Request with GET/HEAD method cannot have body.");
    }
    if (source && !hasContent(this)) passContent(source, this, "move");
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get signal(): AbortSignal {
    this.#signal ??= new AbortController().signal;
    return this.#signal;
  }

  clone(): Request {
    const init = { ...this.#settings, method: this.#method, headers: [...this.headers], signal: this.#signal };
    const copy = new Request(this.#url, init);
    passContent(this, copy, "copy");
    return copy;
  }
}

tag(Request);

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  return host.fetch(new Request(input, init) as unknown as globalThis.Request);
}
