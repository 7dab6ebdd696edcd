// Splits CSV text into records. The libraries that refuse stray quotes read a byte at a time, and took most of the time
// of an attempt. test/evaluators/csv.test.ts holds this to the answers of one of them.

const QUOTE = 0x22;
const NEWLINE = 0x0a;

/** A stray or unclosed quote. */
export class QuoteError extends Error {
  readonly code: string;

  constructor(code: string) {
    super(code);
    this.code = code;
  }
}

/** Lines end with "\n". Cells are trimmed, records may differ in length, and blank lines are skipped. */
export class CsvReader {
  /** The line on which the last record ended. */
  line = 0;
  readonly #text: string;
  readonly #separator: number;
  #at = 0;

  constructor(text: string, separator: string) {
    this.#text = text;
    this.#separator = separator.charCodeAt(0);
  }

  /** The next record, if there is one. */
  next(): string[] | undefined {
    while (this.#at < this.#text.length) {
      this.line++;
      const record: string[] = [];
      let isQuoted: boolean;
      do {
        const bare = this.#bare();
        isQuoted = this.#peek() === QUOTE;
        if (isQuoted && bare) throw new QuoteError("INVALID_OPENING_QUOTE");
        record.push(isQuoted ? this.#quoted() : bare);
      } while (this.#take() !== NEWLINE);
      if (isQuoted || record.length > 1 || record[0]) return record;
    }
    return undefined;
  }

  /** The end of the text ends a line too. */
  #peek(): number {
    return this.#at < this.#text.length ? this.#text.charCodeAt(this.#at) : NEWLINE;
  }

  #take(): number {
    const code = this.#peek();
    this.#at++;
    return code;
  }

  /** The text up to a separator, a quote or the end of the line. */
  #bare(): string {
    const text = this.#text;
    const separator = this.#separator;
    const start = this.#at;
    let end = start;
    for (; end < text.length; end++) {
      const code = text.charCodeAt(end);
      if (code === separator || code === NEWLINE || code === QUOTE) break;
    }
    this.#at = end;
    return text.slice(start, end).trim();
  }

  /** A cell from its opening quote, with the padding after its closing one. */
  #quoted(): string {
    const text = this.#text;
    const start = this.#at + 1;
    let end = start;
    let hasQuotes = false;
    for (; ; end++) {
      if (end >= text.length) throw new QuoteError("CSV_QUOTE_NOT_CLOSED");
      const code = text.charCodeAt(end);
      if (code === NEWLINE) this.line++;
      if (code !== QUOTE) continue;
      if (text[end + 1] !== '"') break;
      hasQuotes = true;
      end++;
    }
    this.#at = end + 1;
    if (this.#bare()) {
      const isPadded = /[\s\0]/.test(text[end + 1] as string);
      throw new QuoteError(isPadded ? "CSV_NON_TRIMABLE_CHAR_AFTER_CLOSING_QUOTE" : "CSV_INVALID_CLOSING_QUOTE");
    }
    if (this.#peek() === QUOTE) throw new QuoteError("INVALID_OPENING_QUOTE");
    const cell = text.slice(start, end).trim();
    return hasQuotes ? cell.replaceAll('""', '"') : cell;
  }
}
