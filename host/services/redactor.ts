const STAR = 0x2a;

/** How a server commonly writes a value that it echoes: as it is, in JSON, in a URL, or in a header's name. */
function spellings(secret: string): string[] {
  const json = JSON.stringify(secret).slice(1, -1);
  const escaped = [secret, json, json.replaceAll("/", "\\/"), encodeURIComponent(secret)];
  return escaped.flatMap((text) => [text, text.toLowerCase()]);
}

/** Overwrites secrets with as many stars, so that lengths stay true. Secrets are printable ASCII. */
export class SecretRedactor {
  readonly #needles: Buffer[];
  readonly #longest: number;

  constructor(secrets: string[]) {
    // HTTP drops the spaces around a header's value, so the server never sees them.
    const all = new Set(secrets.flatMap((secret) => spellings(secret.trim())));
    this.#needles = [...all].filter(Boolean).map((text) => Buffer.from(text));
    this.#longest = Math.max(0, ...this.#needles.map(({ length }) => length));
  }

  get isIdle(): boolean {
    return this.#needles.length === 0;
  }

  text(text: string): string {
    if (this.isIdle) return text;
    const bytes = Buffer.from(text);
    return this.#redact(bytes, Buffer.from(bytes)).toString();
  }

  async *stream(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array, void> {
    if (this.isIdle) return yield* source;
    const redact = this.piecewise();
    for await (const chunk of source) {
      const safe = redact(chunk, false);
      if (safe.length > 0) yield safe;
    }
    const rest = redact(Buffer.alloc(0), true);
    if (rest.length > 0) yield rest;
  }

  /** Gives a function that takes a text's pieces in turn, and returns as much as is safe to pass on. */
  piecewise(): (piece: Uint8Array, isLast: boolean) => Buffer {
    // The held bytes are kept both ways, since one secret may overlap another that is already redacted.
    let held: { raw: Buffer; redacted: Buffer } = { raw: Buffer.alloc(0), redacted: Buffer.alloc(0) };
    return (piece, isLast) => {
      const raw = Buffer.concat([held.raw, piece]);
      const redacted = this.#redact(raw, Buffer.concat([held.redacted, piece]));
      const safe = isLast ? raw.length : this.#safeLength(raw);
      held = { raw: raw.subarray(safe), redacted: redacted.subarray(safe) };
      return redacted.subarray(0, safe);
    };
  }

  #redact(raw: Buffer, into: Buffer): Buffer {
    for (const needle of this.#needles) {
      for (let at = raw.indexOf(needle); at >= 0; at = raw.indexOf(needle, at + 1)) {
        into.fill(STAR, at, at + needle.length);
      }
    }
    return into;
  }

  /**
   * Any printable ending is held back, whether or not a secret starts that way: else a plugin could guess one letter
   * by letter from what is held. A line's end is not printable, so streamed events are not delayed.
   */
  #safeLength(raw: Buffer): number {
    const from = Math.max(0, raw.length - this.#longest + 1);
    return from + raw.subarray(from).findLastIndex((byte) => byte < 0x20 || byte > 0x7e) + 1;
  }
}
