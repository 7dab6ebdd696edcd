import { Body, hasContent, passContent } from "../shared/body.ts";
import { tag } from "../shared/define.ts";
import { Headers } from "./headers.ts";

interface Init {
  status?: number;
  statusText?: string;
  headers?: unknown;
}

export class Response extends Body {
  #status: number;
  #origin = { type: "default", url: "", redirected: false };
  readonly #statusText: string;

  constructor(body?: unknown, init?: Init | null) {
    super(body, init?.headers);
    this.#status = Math.trunc(Number(init?.status ?? 200));
    this.#statusText = `${init?.statusText ?? ""}`;
    if (!(this.#status >= 200 && this.#status <= 599)) {
      throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    }
    if (hasContent(this) && [204, 205, 304].includes(this.#status)) {
      throw new TypeError(`A response with status ${this.#status} cannot have a body.`);
    }
  }

  static json(value: unknown, init?: Init): Response {
    const text = JSON.stringify(value);
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { status: init?.status, statusText: init?.statusText, headers });
  }

  static redirect(url: string, status = 302): Response {
    if (![301, 302, 303, 307, 308].includes(status)) throw new RangeError(`Invalid status code ${status}`);
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  static error(): Response {
    const response = new Response();
    response.#status = 0;
    response.#origin.type = "error";
    return response;
  }

  get status(): number {
    return this.#status;
  }

  get statusText(): string {
    return this.#statusText;
  }

  get ok(): boolean {
    return this.#status >= 200 && this.#status <= 299;
  }

  get type(): string {
    return this.#origin.type;
  }

  get url(): string {
    return this.#origin.url;
  }

  get redirected(): boolean {
    return this.#origin.redirected;
  }

  clone(): Response {
    const copy = new Response(null, { statusText: this.#statusText, headers: this.headers });
    copy.#status = this.#status;
    // Through the properties, which `fetch` overrides on the responses that it makes.
    copy.#origin = { type: this.type, url: this.url, redirected: this.redirected };
    passContent(this, copy, "copy");
    return copy;
  }
}

tag(Response);
