// The reasoner's loop. Each decision is stored before it is acted on, so a resume never asks for it twice.
import { setTimeout as sleep } from "node:timers/promises";
import { type ErrorCode, type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import { type ContractReasoner, memberId, REASONER_ID } from "../../src/formats/contract.ts";
import { type ReadAction, readDecision } from "../../src/formats/decision.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import type { Json } from "../../src/values/json.ts";
import type { LoadedPlugin, Route } from "../registry/plugin.ts";
import { catalogueOf, confine, loadCandidate, storeCandidate } from "./candidate.ts";
import type { RunContext } from "./context.ts";
import { forEachStep } from "./report.ts";
import { type Prepared, takeStep } from "./step.ts";
import { Viewer } from "./view.ts";

/** For one answer of the model. A program needs more than a plain call's default. */
const MAX_TOKENS = 16_384;

/** How a reasoner fails when its model is down, is limiting requests, or hangs. */
const OUTAGES: ErrorCode[] = ["UNAVAILABLE", "LIMIT_EXCEEDED", "TIMEOUT"];
/** The waits double from one second, and so come to 17 minutes. */
const RETRIES = 10;

interface Thought {
  /** How many actions it has chosen. */
  taken: number;
  memo: Json;
  /** The last of them. */
  action?: ReadAction;
  /** The artifact that holds that action's code. */
  candidate?: string;
}

export class Reasoning {
  readonly #run: RunContext;
  readonly #settings: ContractReasoner;
  readonly #plugin: LoadedPlugin;
  readonly #routes: Route[];
  readonly #viewer: Viewer;
  readonly #firstPosition: number;
  #thought: Thought;
  /** None until it has answered in this drive: a model that never worked is more likely set up wrongly than down. */
  #retriesLeft = 0;

  constructor(run: RunContext, settings: ContractReasoner, firstPosition: number) {
    const { plugins, store, scope } = run;
    this.#run = run;
    this.#settings = settings;
    this.#plugin = plugins.plugin(settings.plugin) as LoadedPlugin;
    this.#routes = [...new Set(settings.capabilities.map((name) => plugins.resolve(name)))];
    this.#viewer = new Viewer(run, settings, this.#routes);
    this.#firstPosition = firstPosition;
    this.#thought = store.runs.state.steps<Thought>(scope.runId).get(REASONER_ID) ?? { taken: 0, memo: null };
  }

  /** Says whether the reasoner came to its end: done, out of steps, or out of budget to think with. */
  async drive(): Promise<boolean> {
    const { record, control, store, scope } = this.#run;
    await forEachStep(store, scope.runId, ({ result }) => this.#viewer.add(result));
    while (!control.stop && !record.failure) {
      const { taken, action } = this.#thought;
      if (action && !record.finished.has(memberId(REASONER_ID, taken - 1))) await this.#act(action);
      else if (taken >= this.#settings.maxSteps || !(await this.#think())) return true;
    }
    return control.stop === "time";
  }

  /** Says whether there is more to do. */
  async #think(): Promise<boolean> {
    const { calls, scope, control, record, store } = this.#run;
    const budget = record.forCall();
    const { taken, memo } = this.#thought;
    const { id, costPerCallUsd, permissions } = this.#plugin.manifest;
    if (costPerCallUsd > record.budget.leftOf("cost_usd")) return false;
    if (costPerCallUsd > 0) {
      record.budget.charge("cost_usd", costPerCallUsd);
      await record.saveSoon();
    }
    const maxTokens = Math.max(1, Math.floor(Math.min(MAX_TOKENS, record.budget.leftOf("llm_tokens"))));
    let decision: unknown;
    try {
      decision = await control.fly((flight) => {
        flight.isPaidFor = costPerCallUsd > 0 || permissions.includes("llm_call");
        const asked = { inputs: this.#viewer.view(memo, taken), scope, signal: flight.controller.signal, budget };
        return calls.invoker.ask(this.#plugin, { operation: "next", ...asked, caller: { maxTokens } });
      });
    } catch (cause) {
      const { code, message } = errorInfo(cause);
      if (control.stop) return true;
      if (code === "BUDGET_EXCEEDED") return false;
      const error = { code, message: `The reasoner ${id} failed: ${message}` };
      if (!permissions.includes("llm_call") || !OUTAGES.includes(code)) {
        throw new GloveboxError(code, error.message, { cause });
      }
      await this.#waitOut(error);
      return true;
    }
    this.#retriesLeft = RETRIES;
    const read = readDecision(decision);
    if (!read) return false;
    const { memo: next = memo, ...action } = read;
    const remember = (candidate?: string) => {
      this.#thought = { taken: taken + 1, memo: next, action, candidate };
      store.runs.state.setStep(scope.runId, REASONER_ID, this.#thought);
    };
    if (!action.files || !this.#settings.candidates) await store.write(() => remember());
    else await storeCandidate(this.#run, action.files, (await this.#plugin.prepare()).producer, remember);
    return true;
  }

  /** An outage is no verdict on the run, so it waits, and in the end pauses. */
  async #waitOut(error: ErrorInfo): Promise<void> {
    const { control, store, scope, listener } = this.#run;
    if (this.#retriesLeft === 0) {
      await store.write(() => store.runs.update(scope.runId, { error }));
      return control.ask("pause");
    }
    const seconds = 2 ** (RETRIES - this.#retriesLeft--);
    const step = memberId(REASONER_ID, this.#thought.taken);
    listener.progress({ step, fraction: 0, message: `${error.code}; it tries again in ${seconds} s` });
    await control.fly(({ controller: { signal } }) => sleep(seconds * 1000, undefined, { signal }).catch(() => {}));
  }

  async #act({ capability, inputs, artifacts, files, fault }: ReadAction): Promise<void> {
    const { taken, candidate } = this.#thought;
    let loaded: LoadedPlugin | undefined;
    const prepare = async (): Promise<Prepared> => {
      if (fault) throw new GloveboxError("INVALID_RESULT", fault);
      if (!files) return { catalogue: this.#allowed(capability), artifacts };
      if (!candidate) throw refusal("run new code: the contract does not have reasoner.candidates");
      loaded = await loadCandidate(this.#run, files);
      const setup = confine(this.#run, Object.values(artifacts), this.#settings.maxSteps - taken + 1);
      return { catalogue: catalogueOf(loaded), artifacts, candidate: { id: candidate, setup } };
    };
    const place = { id: memberId(REASONER_ID, taken - 1), position: this.#firstPosition + taken - 1 };
    try {
      const report = await takeStep(this.#run, { ...place, capability, inputs, isWritten: false, prepare });
      if (report) this.#viewer.add(report);
    } finally {
      await loaded?.close();
    }
  }

  /** The same refusal whether or not the capability exists, so that it learns nothing of the operator's plugins. */
  #allowed(name: string): RunContext["plugins"] {
    if (this.#routes.some((route) => route.plugin.routes.get(name) === route)) return this.#run.plugins;
    const allowed = listOf(this.#routes.map(({ capability }) => capability.id)) || "none";
    throw refusal(`call ${quote(name)}. The contract allows ${allowed}`);
  }
}

function refusal(what: string): GloveboxError {
  return new GloveboxError("PERMISSION_DENIED", `The reasoner may not ${what}.`);
}
