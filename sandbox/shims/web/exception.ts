import { tag } from "../shared/define.ts";

/** In the order of their legacy codes, from 1. A dash is a code that is no longer in use. */
const NAMES = (
  "IndexSize - HierarchyRequest WrongDocument InvalidCharacter - NoModificationAllowed NotFound NotSupported " +
  "InUseAttribute InvalidState Syntax InvalidModification Namespace InvalidAccess - TypeMismatch Security Network " +
  "Abort URLMismatch QuotaExceeded Timeout InvalidNodeType DataClone"
)
  .split(" ")
  .map((name) => `${name}Error`);

export class DOMException extends Error {
  constructor(message: unknown = "", options: string | { name?: string; cause?: unknown } = "Error") {
    super(`${message}`, typeof options === "object" ? options : undefined);
    const name = typeof options === "object" ? (options?.name ?? "Error") : options;
    Object.defineProperty(this, "name", { value: `${name}`, writable: true, configurable: true });
    Error.captureStackTrace(this, new.target);
  }

  get code(): number {
    return NAMES.indexOf(this.name) + 1;
  }
}

tag(DOMException);
