/** The `failure_codes` of plugin.yaml. */
export type FaultCode =
  | "ID_MISMATCH"
  | "NOT_UTF8"
  | "BAD_HEADER"
  | "BAD_ROW"
  | "MISSING_VALUE"
  | "BAD_NUMBER"
  | "AMBIGUOUS_NUMBER"
  | "NOT_CLASSES"
  | "NOT_PROBABILITY"
  | "BAD_SUM"
  | "MISSING_CLASS"
  | "TOO_LARGE";

/** What is wrong with a file. The message is for the operator alone, so it may quote either file. */
export class Fault extends Error {
  readonly code: FaultCode;
  readonly line: number | undefined;

  constructor(code: FaultCode, message: string, line?: number) {
    super(message);
    this.code = code;
    this.line = line;
  }
}

/** A cell as a message shows it: short, and on one line. */
export function quote(cell: string): string {
  return JSON.stringify(cell.length > 60 ? `${cell.slice(0, 60)}…` : cell);
}
