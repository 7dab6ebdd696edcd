import { createReadStream, statSync } from "node:fs";
import { basename } from "node:path";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { readArtifactFields } from "../../src/formats/artifact-fields.ts";
import type { Contract } from "../../src/formats/contract.ts";
import type { Path } from "../../src/formats/document.ts";
import { quote } from "../../src/formats/wording.ts";
import { type Limits, MiB } from "../../src/limits.ts";
import type { Content, StagedContent } from "../store/index.ts";
import type { ContractPaths } from "./paths.ts";

/** A file that a contract names, read once, so that what was checked is what is used. */
export interface InputFile {
  name: string;
  path: string;
  /** Where the contract names it. */
  at: Path;
  content: StagedContent;
}

/** A contract's files: its ordinary artifacts, and each evaluation's targets. */
export class RunInputs {
  readonly artifacts = new Map<string, InputFile>();
  readonly targets = new Map<string, Record<string, InputFile>>();
  /** The targets, and the artifacts that generators take. No other plugin may reach them. */
  readonly hidden: InputFile[] = [];
  readonly #files: InputFile[] = [];

  /** Problems are reported to the contract's source. Call `discard()` whatever happens. */
  async read(
    contract: Contract,
    privateKeys: string[],
    paths: ContractPaths,
    content: Content,
    limits: Limits,
  ): Promise<void> {
    const { source } = contract;
    const read = async (written: string, at: Path): Promise<InputFile | undefined> => {
      const path = paths.resolve(written, at);
      if (!path) return undefined;
      try {
        const fields = readArtifactFields({ name: basename(written) }, limits);
        if (typeof fields === "string") throw new Error(`its ${fields}`);
        if (!statSync(path).isFile()) throw new Error("it is not a plain file.");
        const staged = await content.stage(createReadStream(path, { highWaterMark: MiB }));
        const file = { name: fields.name, path, at, content: staged };
        this.#files.push(file);
        return file;
      } catch (error) {
        if (error instanceof GloveboxError && error.code === "STORE_FAILED") throw error;
        source.report(at, `is ${quote(written)}, which cannot be read: ${errorInfo(error).message}`);
        return undefined;
      }
    };

    for (const [id, { targets }] of Object.entries(contract.evaluations)) {
      const files: Record<string, InputFile> = Object.create(null);
      for (const [name, target] of Object.entries(targets)) {
        const file = "path" in target && (await read(target.path, ["evaluations", id, "targets", name]));
        if (file) files[name] = file;
      }
      this.targets.set(id, files);
      this.hidden.push(...Object.values(files));
    }
    for (const [key, { path }] of Object.entries(contract.artifacts)) {
      const file = await read(path, ["artifacts", key]);
      if (!file) continue;
      this.artifacts.set(key, file);
      if (privateKeys.includes(key)) this.hidden.push(file);
    }
    const hidden = new Map(this.hidden.map((file) => [file.content.sha256, file]));
    for (const [key, file] of this.artifacts) {
      const twin = !privateKeys.includes(key) && hidden.get(file.content.sha256);
      if (!twin) continue;
      const problem = `holds the same bytes as the private file ${twin.name}, and plugins could read them here`;
      source.report(file.at, `${problem}. Remove it from artifacts.`);
    }
  }

  async discard(): Promise<void> {
    await Promise.all(this.#files.map(({ content }) => content.discard()));
  }
}
