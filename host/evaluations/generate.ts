// A `generates_targets` step. It is sealed as an evaluation is, and only its `research` artifacts and its usage leave.
import { GloveboxError } from "../../src/errors.ts";
import { type Capability, REPORTED_USAGE } from "../../src/formats/capability.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import { resolveArtifacts } from "../services/artifact-inputs.ts";
import type { Private, SealedCall, SealedCalls, SealedStep } from "./sealed.ts";

type Generation = Omit<SealedCall, "operation">;

/** `ids` are the run's own word, and may name private artifacts. */
export async function generate(
  sealed: SealedCalls,
  given: Omit<Generation, "facts">,
  ids: Record<string, string>,
  step: SealedStep,
): Promise<CallResult> {
  const { capability, scope } = given;
  const artifacts = resolveArtifacts(sealed.environment.store.artifacts, capability, {}, scope, sealed.records(ids));
  const call = { ...given, facts: { artifacts } };
  // Its inputs are private, so even its estimate is made in a sealed call.
  await step.admit(() =>
    sealed.run({ ...call, operation: "estimateCost" }, async (said) => {
      if (!said.error) return declaredUsage(capability, Object(said.value));
      throw new GloveboxError("PLUGIN_FAILED", (await keepOutcome(sealed, call, said)).error?.message as string);
    }),
  );
  return sealed.run({ ...call, operation: "execute" }, (said) => keepOutcome(sealed, call, refuseCopies(said), step));
}

/** A name of the generator's own choosing could spell out its seed. */
function declaredUsage({ usage }: Capability, said: Record<string, unknown>): Record<string, number> {
  const isKept = ([name, amount]: [string, unknown]) =>
    [...REPORTED_USAGE, "reported_llm_tokens", ...usage].includes(name) && typeof amount === "number" && amount >= 0;
  return Object.fromEntries(Object.entries(said).filter(isKept)) as Record<string, number>;
}

function refuseCopies(said: Private): Private {
  const { outputs } = said;
  const hidden = new Set(outputs.filter((each) => each.visibility !== "research").map((each) => each.content.sha256));
  const copy = outputs.find(({ visibility, content }) => visibility === "research" && hidden.has(content.sha256));
  if (!copy) return said;
  const message = `${copy.name} holds the same bytes as a private artifact.`;
  return { ...said, error: { code: "INVALID_RESULT", message }, detail: `${message}\n${said.detail ?? ""}` };
}

async function keepOutcome(
  sealed: SealedCalls,
  call: Generation,
  said: Private,
  step?: SealedStep,
): Promise<CallResult> {
  const { plugin, scope, facts } = call;
  const { store } = sealed.environment;
  const log = said.detail === undefined ? undefined : await store.content.stage(`${said.detail}\n`);
  try {
    return await store.writeInSteps(function* () {
      const unscopedParents = Object.values(facts.artifacts ?? {}).map(({ id }) => id);
      const drafts = said.error ? [] : said.outputs.map((draft) => ({ ...draft, unscopedParents }));
      const { shown, hidden } = yield* store.artifacts.addOutputsInSteps(drafts, scope);
      const fields = { name: "generator.log", type: "log", visibility: "evaluator_private" } as const;
      if (log) store.artifacts.add([{ ...fields, content: log, producer: plugin.producer }], scope);
      const why = `The operator can read why in generator.log: glovebox artifacts list --run ${scope.runId} --private`;
      const { error, ...empty } = failedResult({ code: "PLUGIN_FAILED", message: `The generator failed. ${why}` });
      const result = said.error ? { ...empty, error } : { ...empty, success: true, artifacts: shown };
      result.resourceUsage = declaredUsage(call.capability, said.resourceUsage);
      step?.keep(result, hidden);
      return result;
    });
  } finally {
    await log?.discard();
  }
}
