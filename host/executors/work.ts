import type { Job } from "../../src/sdk/executor.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { NewArtifact, StagedContent } from "../store/index.ts";
import type { Ending } from "./ending.ts";
import type { JobFolder } from "./folder.ts";
import type { Commands } from "./launcher.ts";

export type Stage = (content: string | AsyncIterable<Uint8Array>) => Promise<StagedContent>;

/** A result whose artifacts are not stored yet. */
export interface Harvest
  extends Partial<Pick<CallResult, "metrics" | "observations" | "resourceUsage" | "logs" | "error">> {
  drafts: NewArtifact[];
}

/** What a job is for: a program that a `job_spec` names, or a plugin's step that a contract has placed. */
export interface Work {
  job: Job;
  /** It can run only through the launcher. */
  needsLaunch: boolean;
  /** The granted folders that its jail would show, as of now. */
  folders(): string[];
  stageInputs(folder: JobFolder): Promise<void>;
  commands(folder: JobFolder, granted: string[]): Promise<Commands>;
  /** `stage` hashes content into the store. Its caller frees whatever is not kept. */
  harvest(folder: JobFolder, ending: Ending, stage: Stage): Promise<Harvest>;
}
