import { styleText } from "node:util";
import type { ErrorInfo } from "../../src/errors.ts";
import { ROUNDED } from "../../src/figures.ts";
import { snakeCase } from "../../src/formats/snake-case.ts";
import { shellWord } from "../../src/formats/wording.ts";
import { printable } from "../../src/values/text.ts";

const SUGGESTED_COMMAND = /\bglovebox (plugins|secrets|evaluations|declassify) (?!.*--tenant )/;

type Style = "bold" | "dim" | "green" | "red" | "yellow";

/** A piece of a line. All text is made printable on its way out, so a plugin's escapes are shown and not obeyed. */
export type Text = string | { text: string; style: Style };

export type Cell = string | number | null | undefined;

export const styled = (style: Style, text: string): Text => ({ text, style });

const plain = (piece: Text): string => printable(typeof piece === "string" ? piece : piece.text);

/** Everything that the command line prints goes through here. */
export class Output {
  readonly isJson: boolean;
  /** The tenant that the command acts as. */
  tenant: string | undefined;
  #hasRounded = false;
  #hasSuggested = false;

  constructor(isJson: boolean) {
    this.isJson = isJson;
    for (const stream of [process.stdout, process.stderr]) {
      stream.on("error", (error: NodeJS.ErrnoException) => {
        // The reader has seen enough, as `head` does.
        if (error.code !== "EPIPE") throw error;
        if (stream === process.stdout) process.exit();
      });
    }
  }

  /** A command's outcome: as JSON, or else as `describe` prints it. */
  result(value: unknown, describe: () => void): void {
    if (this.isJson) {
      this.json(snakeCase(value));
      return;
    }
    describe();
    if (this.#hasRounded && process.stdout.isTTY) {
      this.note(styled("dim", `${ROUNDED} marks a rounded number. With --json, every number is exact.`));
    }
    // Without the flag, a suggested command would act on the operator's plugin of the same id.
    if (this.#hasSuggested && this.tenant !== undefined) {
      this.note(`To act as this tenant, add --tenant ${shellWord(this.tenant)} to the commands above.`);
    }
  }

  /** JSON with its keys as they are. Characters that a terminal would obey are escaped. */
  json(value: unknown): void {
    process.stdout.write(`${printable(JSON.stringify(value, null, 2))}\n`);
  }

  line(...pieces: Text[]): void {
    // With --json, standard output holds one value and nothing else.
    this.#write(this.isJson ? process.stderr : process.stdout, pieces);
  }

  /** Progress and remarks, on standard error. */
  note(...pieces: Text[]): void {
    this.#write(process.stderr, pieces);
  }

  #write(stream: NodeJS.WriteStream, pieces: Text[]): void {
    this.#hasRounded ||= pieces.some((piece) => plain(piece).includes(ROUNDED));
    this.#hasSuggested ||= pieces.some((piece) => SUGGESTED_COMMAND.test(plain(piece)));
    write(stream, pieces);
  }

  /** Aligned columns on a terminal, and else tab-separated lines with no header. */
  table(header: string[], rows: Text[][], indent = ""): void {
    const cells = rows.map((row) => row.map(oneLine));
    if (!process.stdout.isTTY) {
      for (const row of cells) this.line(indent, row.map(plain).join("\t"));
      return;
    }
    const all = header.length > 0 && rows.length > 0 ? [header.map((name) => styled("dim", name)), ...cells] : cells;
    const widths: number[] = [];
    for (const row of all)
      for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, plain(cell).length);
    for (const row of all) {
      const gap = (cell: Text, at: number) => (at < row.length - 1 ? (widths[at] ?? 0) - plain(cell).length + 2 : 0);
      this.line(indent, ...row.flatMap((cell, at) => [cell, " ".repeat(gap(cell, at))]));
    }
  }

  csv(header: string[], rows: Cell[][]): void {
    for (const row of [header, ...rows]) this.line(row.map(csvCell).join(","));
  }

  error({ code, pluginCode, message, stack }: ErrorInfo): void {
    this.note(styled("red", pluginCode ? `${code} (${pluginCode})` : code), `: ${message}`, stack ? `\n${stack}` : "");
  }

  failure(error: ErrorInfo, exitCode: number): void {
    this.result({ error }, () => this.error(error));
    process.exitCode = exitCode;
  }
}

function csvCell(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  // A spreadsheet would run text that starts like a formula, also where it splits cells at semicolons or tabs.
  const text = cell.replace(/(^|[;\t\n])(?=\s*"*[=+\-@＝＋－＠])/g, "$1'");
  return /[",;\s]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function oneLine(cell: Text): Text {
  const flatten = (text: string) => text.replace(/[\t\n]/g, " ");
  return typeof cell === "string" ? flatten(cell) : { ...cell, text: flatten(cell.text) };
}

function write(stream: NodeJS.WriteStream, pieces: Text[]): void {
  const hasColour = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  const paint = (piece: Text) =>
    hasColour && typeof piece !== "string"
      ? styleText(piece.style, plain(piece), { validateStream: false })
      : plain(piece);
  stream.write(`${pieces.map(paint).join("")}\n`);
}
