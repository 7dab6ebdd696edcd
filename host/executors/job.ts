// One job, from its empty workspace to its stored result.
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { MAX_TIMER_MS, NOT_SET } from "../../src/limits.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import { isObject } from "../../src/values/json.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { PreparedPlugin } from "../registry/plugin.ts";
import type { ServiceEnvironment } from "../services/context.ts";
import { Shares } from "../services/stores/shares.ts";
import type { StagedContent } from "../store/index.ts";
import type { Steps } from "../store/turns.ts";
import type { JobFolder } from "./folder.ts";
import { readOutcome, writeLauncher } from "./launcher.ts";
import { type Ask, type Saved, Submission } from "./lifecycle.ts";
import { type Ending, readEnding, type Work } from "./work.ts";

/** What a run adds to a job, so that it outlasts the process. */
export interface Durability {
  /** The same for every try at the step, and for no other step. */
  key: string;
  saved: Saved | undefined;
  save(saved: Saved): Promise<void>;
  /** From now on the job is collected or cancelled here. Until then, a step that fails must cancel it itself. */
  pickUp(): void;
  /** After an abort: whether the run will go on later. */
  isPausing(): boolean;
}

export interface Order {
  environment: ServiceEnvironment;
  executor: PreparedPlugin;
  scope: Scope;
  key: string;
  folder: JobFolder;
  work: Work;
  ask: Ask;
  /** Its reason is the error that the job ends with. */
  signal: AbortSignal;
  durability: Durability | undefined;
  parents: ArtifactRecord["id"][];
  /** The outputs to store as private artifacts. */
  privateNames: string[] | undefined;
  /** Called last in the transaction that stores the artifacts. */
  keep(result: CallResult, hidden: ArtifactRecord[]): Steps | undefined;
  warn(message: string): void;
}

/** Of one executor, unless the operator sets a cap. More would only use up each other's time. */
const JOBS_AT_ONCE = 16;

export class JobRun {
  readonly #order: Order;
  #submission: Submission | undefined;

  constructor(order: Order) {
    this.#order = order;
    const { ask, folder, durability } = order;
    if (durability?.saved) this.#submission = new Submission(ask, folder, durability.saved);
  }

  async run(): Promise<CallResult> {
    const { signal, durability } = this.#order;
    durability?.pickUp();
    let ending: Ending;
    try {
      ending = await this.#perform();
    } catch (error) {
      ending = { error: errorInfo(signal.aborted ? signal.reason : error) };
      if (this.#isPausing || ending.error?.code === "STORE_FAILED") return this.#leave(ending);
      await this.#tidy("cancel");
    }
    const result = await this.#store(ending).catch((error) => failedResult(errorInfo(error)));
    const isUnkept = result.error && (this.#isPausing || result.error.code === "STORE_FAILED");
    if (isUnkept && durability && result.artifacts.length === 0) return this.#leave(result);
    await this.#finish();
    return result;
  }

  get #isPausing(): boolean {
    return this.#order.signal.aborted && this.#order.durability?.isPausing() === true;
  }

  /** A submitted job stays as it is, for a resume to pick up. */
  async #leave({ error }: Pick<Ending, "error">): Promise<CallResult> {
    if (!this.#submission || !this.#order.durability) await this.#finish();
    return failedResult(error ?? errorInfo(this.#order.signal.reason));
  }

  async #perform(): Promise<Ending> {
    const { environment, executor, key, folder, work, ask, signal, durability } = this.#order;
    const { limits } = environment;
    const save = async (saved: Saved) => durability?.save(saved);
    if (!this.#submission) {
      const described = await ask({ method: "describe" }, { signal });
      const submits = isObject(described) && described.submits === true;
      const launches = submits && executor.authority.unjailed;
      if (work.needsLaunch && !launches) throw cannotLaunch(executor, submits);
      if (!submits) return this.#execute();
      await work.stageInputs(folder);
      const folders = launches ? work.folders() : [];
      if (launches) await writeLauncher(folder, await work.commands(folder, folders), work.job.timeoutSeconds, limits);
      signal.throwIfAborted();
      const saved = { executor: executor.manifest.id, key, job: work.job, folders };
      await save(saved);
      this.#submission = new Submission(ask, folder, saved);
    }
    const submission = this.#submission;
    const check = () => submission.requireFolders(work.folders());
    check();
    await submission.submit(save, signal);
    await submission.wait(signal, check);
    const { said, usage } = await submission.collect(signal);
    return { ...readEnding(said, await readOutcome(folder), work.job, limits), usage };
  }

  async #execute(): Promise<Ending> {
    const { environment, executor, scope, folder, work, ask, signal } = this.#order;
    const { limits } = environment;
    const ceiling = executor.settings.timeoutMs / 1000;
    const job = { ...work.job, timeoutSeconds: work.job.timeoutSeconds ?? ceiling };
    if (job.timeoutSeconds > ceiling) {
      const problem = `A job of ${executor.manifest.id} cannot have ${job.timeoutSeconds} s: its limit is ${ceiling} s`;
      throw new GloveboxError("LIMIT_EXCEEDED", `${problem} (limits.maxTimeoutMs, or the plugin's own timeout).`);
    }
    const jobsAtOnce = limits.processesPerPlugin === NOT_SET ? JOBS_AT_ONCE : limits.processesPerPlugin;
    // Jobs wait their turn here, where no deadline runs.
    const turns = Shares.of("job", { ...environment, limits: { ...limits, processesPerPlugin: jobsAtOnce } });
    const free = await turns.take({ environment, plugin: executor, scope }, signal);
    try {
      await work.stageInputs(folder);
      // The executor keeps the job's time. The call has a little more, in which to start and to say so.
      const timeoutMs = Math.min(Math.ceil(job.timeoutSeconds * 1000) + limits.timeoutMs, MAX_TIMER_MS);
      return readEnding(await ask({ method: "executeJob", job }, { signal, timeoutMs }), undefined, job, limits);
    } finally {
      free();
    }
  }

  async #store(ending: Ending): Promise<CallResult> {
    const { environment, scope, folder, work, parents, privateNames, keep } = this.#order;
    const { store } = environment;
    const staged: StagedContent[] = [];
    try {
      const harvest = await work.harvest(folder, ending, async (source) => {
        // Counted as it comes, since each of a thousand outputs may be a sparse file of a gibibyte.
        const left = Math.min(store.artifacts.room(scope).bytes, store.usage.room(scope));
        const room = left - staged.reduce((sum, { size }) => sum + size, 0);
        const content = await store.content.stage(
          source,
          Math.min(Math.max(0, room), environment.limits.artifactBytes),
        );
        staged.push(content);
        return content;
      });
      const { drafts, error, metrics = {}, observations = {}, resourceUsage = {}, logs = [] } = harvest;
      // A run takes a failure during a pause for no result, so nothing of it may be stored.
      if (error && this.#isPausing) return failedResult(error);
      function* add() {
        const linked = drafts.map((draft) => ({ ...draft, parents }));
        const { shown: artifacts, hidden } = yield* store.artifacts.addOutputsInSteps(linked, scope, privateNames);
        const result = { success: !error, metrics, observations, artifacts, resourceUsage, logs, durationMs: 0 };
        yield* keep(Object.assign(result, error && { error }), hidden) ?? [];
        return result;
      }
      return await store.artifacts.withRoom(drafts, scope, () => store.writeInSteps(add));
    } finally {
      await Promise.allSettled(staged.map((content) => content.discard()));
    }
  }

  async #finish(): Promise<void> {
    await this.#tidy("cleanup");
    await this.#order.folder
      .erase()
      .catch((error) => this.#order.warn(`Its workspace stays: ${errorInfo(error).message}`));
  }

  async #tidy(method: "cancel" | "cleanup"): Promise<void> {
    const problem = await this.#submission?.[method]();
    if (problem) this.#order.warn(problem);
  }
}

function cannotLaunch({ manifest: { id } }: PreparedPlugin, submits: boolean): GloveboxError {
  if (!submits) return new GloveboxError("INVALID_INPUT", `${id} has no submit(), so no step can be placed on it.`);
  const mend = `To give it your whole account: glovebox plugins unjail ${id} (or --unjailed ${id} for one command)`;
  return new GloveboxError(
    "PERMISSION_DENIED",
    `${id} may not reach a cluster: the operator has not unjailed it.\n${mend}`,
  );
}
