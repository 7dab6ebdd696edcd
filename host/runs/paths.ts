import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../../src/errors.ts";
import type { Contract } from "../../src/formats/contract.ts";
import type { Path } from "../../src/formats/document.ts";
import { quote } from "../../src/formats/wording.ts";
import { codeOf, holds } from "../store/files.ts";

/** Where a contract may read: its own folder, and what the operator adds. Never the data folder. */
export class ContractPaths {
  readonly #source: Contract["source"];
  readonly #folder: string;
  readonly #allowed: string[];
  readonly #dataDir: string;

  /** All paths given here are real paths. */
  constructor(source: Contract["source"], folder: string, allowed: string[], dataDir: string) {
    this.#source = source;
    this.#folder = folder;
    this.#allowed = [folder, ...allowed];
    this.#dataDir = dataDir;
  }

  /** The real path of something that the contract names at `at`. If it may not be read, that is reported there. */
  resolve(written: string, at: Path, alsoAllowed: string[] = []): string | undefined {
    const isAllowed = (path: string) => [...this.#allowed, ...alsoAllowed].some((folder) => holds(folder, path));
    const named = resolve(this.#folder, written);
    let real = named;
    let problem: string | undefined;
    try {
      real = realpathSync(named);
    } catch (error) {
      const isMissing = codeOf(error) === "ENOENT";
      problem = isMissing
        ? "does not exist. Paths are relative to the contract"
        : `cannot be read: ${messageOf(error)}`;
    }
    // This comes first, so that a contract cannot learn which files exist elsewhere.
    if (!isAllowed(real))
      problem = "lies outside the contract's folder. Move it there, or allow it with --allow-path DIR";
    else if (holds(this.#dataDir, real)) problem = "lies in the data folder, which no contract may read";
    if (problem === undefined) return real;
    this.#source.report(at, `is ${quote(written)}, which ${problem}.`);
    return undefined;
  }
}
