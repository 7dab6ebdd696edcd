import { PassThrough } from "node:stream";
import type { Dispatcher } from "undici";
import type { ResponseHead } from "../../../src/protocol/network.ts";
import type { SecretRedactor } from "../redactor.ts";
import { decode } from "./decode.ts";

export interface Outgoing {
  url: URL;
  method: string;
  headers: Map<string, string>;
  hasBody: boolean;
  redactor: SecretRedactor;
  dispatcher: Dispatcher;
}

/** One request and its response. Both bodies move only as fast as their readers. */
export class Exchange {
  readonly head: Promise<ResponseHead>;
  readonly #controller = new AbortController();
  readonly #upload: PassThrough | undefined;
  #chunks: AsyncGenerator<Uint8Array, void> | undefined;

  constructor({ url, method, headers, hasBody, redactor, dispatcher }: Outgoing) {
    // A failure reaches the plugin through the response.
    this.#upload = hasBody ? new PassThrough().on("error", () => {}).setMaxListeners(0) : undefined;
    const { signal } = this.#controller;
    const path = url.pathname + url.search;
    this.head = dispatcher
      .request({ path, method, headers: [...headers].flat(), body: this.#upload, signal })
      .then((response) => this.#receive(response, redactor));
    this.head.catch(() => this.#upload?.destroy());
  }

  /** `null` ends the body. Settles when there is room for more, with whether more is wanted. */
  async write(bytes: Uint8Array | null): Promise<boolean> {
    const upload = this.#upload;
    if (!upload?.writable) return false;
    if (!bytes) upload.end();
    else if (!upload.write(bytes)) {
      await new Promise<void>((resolve) => {
        const go = () => {
          upload.off("drain", go).off("close", go);
          resolve();
        };
        upload.on("drain", go).on("close", go);
      });
    }
    return upload.writable;
  }

  async read(): Promise<Uint8Array | undefined> {
    await this.head;
    return (await this.#chunks?.next())?.value ?? undefined;
  }

  close(): void {
    this.#controller.abort();
    this.#upload?.destroy();
    this.#chunks?.return().catch(() => {});
  }

  #receive({ statusCode, statusText, headers, body }: Dispatcher.ResponseData, redactor: SecretRedactor): ResponseHead {
    body.on("error", () => {});
    async function* plain(): AsyncGenerator<Uint8Array, void> {
      const decoded = decode(body, String(headers["content-encoding"] ?? ""));
      if (!decoded && !redactor.isIdle) throw Object.assign(new Error(), { code: "UNKNOWN_CONTENT_ENCODING" });
      yield* decoded ?? body;
    }
    this.#chunks = redactor.stream(plain());
    return {
      status: statusCode,
      statusText: redactor.text(statusText).replace(/[^\t -~]/g, ""),
      headers: Object.entries(headers).flatMap(([name, values = []]) =>
        [values].flat().map((value): [string, string] => [redactor.text(name), redactor.text(value)]),
      ),
    };
  }
}
