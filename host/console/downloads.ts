// A browser streams a file to disk only by going to an address, and then it cannot send the token.
// So a page that has the token asks for an address that opens one artifact, once.
import { randomBytes } from "node:crypto";
import { GloveboxError } from "../../src/errors.ts";
import { attachment } from "../../src/formats/attachment.ts";
import type { Kernel } from "../kernel/index.ts";

const TICKET_MS = 60_000;

export class Downloads {
  readonly #inspect: Kernel["inspect"];
  readonly #tickets = new Map<string, { id: string; includePrivate?: boolean }>();

  constructor({ inspect }: Kernel) {
    this.#inspect = inspect;
  }

  /** Gives the address. The file is read through first, since a page is never told why a download failed. */
  async offer(id: string, includePrivate: boolean | undefined, signal: AbortSignal): Promise<string> {
    for await (const _ of this.#inspect.stream(id, { includePrivate })) signal.throwIfAborted();
    const ticket = randomBytes(32).toString("base64url");
    this.#tickets.set(ticket, { id, includePrivate });
    setTimeout(() => this.#tickets.delete(ticket), TICKET_MS).unref();
    return `/download/${ticket}`;
  }

  async serve(ticket: string): Promise<Response> {
    const offered = this.#tickets.get(ticket);
    this.#tickets.delete(ticket);
    if (!offered) throw new GloveboxError("NOT_FOUND", "This address has been used, or is too old. Download it again.");
    const { id, includePrivate } = offered;
    const { name, size } = await this.#inspect.artifact(id, { includePrivate });
    const chunks = this.#inspect.stream(id, { includePrivate });
    // Before the headers, so that a missing or small damaged file gets an error. A large one falls short of its length.
    let ahead = await chunks.next();
    const body = new ReadableStream<Uint8Array>({
      async pull(controller) {
        if (ahead.done) return controller.close();
        controller.enqueue(ahead.value);
        ahead = await chunks.next();
      },
      cancel: async () => void (await chunks.return()),
    });
    const headers = {
      // Never the artifact's own type, so that no browser renders it here.
      "Content-Type": "application/octet-stream",
      "Content-Disposition": attachment(name),
      "Content-Length": String(size),
      "Content-Security-Policy": "default-src 'none'; sandbox",
    };
    return new Response(body, { headers });
  }
}
