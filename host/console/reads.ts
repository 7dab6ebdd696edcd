// All that a GET can reach. Nothing here changes the data folder or runs a plugin.

import * as z from "zod";
import { basisOf } from "../../src/values/holdout.ts";
import { everyAttempt } from "../kernel/attempt-lists.ts";
import type { ArtifactRecord, Kernel, PluginCommand, RunOverview, StepReport, Verdict } from "../kernel/index.ts";
import { cursor, flag, id, names, operation, optionalText, permission } from "./operation.ts";
import { stepsBehind } from "./origin.ts";
import { PAGE_SIZE, paged } from "./paging.ts";
import { preview } from "./preview.ts";

/** What shows of an artifact while it is closed. Its metadata may tell of its content. */
function label<Artifact extends ArtifactRecord>({ metadata, ...rest }: Artifact) {
  return rest;
}

/** Without the parts that may be megabytes long. */
function stepRow(step: StepReport) {
  const { id, capability, success, trusted, metrics, durationMs, error, evaluationId } = step;
  const basis = trusted ? basisOf(step.observations) : null;
  return { id, capability, success, trusted, metrics, basis, durationMs, evaluationId, errorCode: error?.code };
}

export function reads(kernel: Kernel) {
  const { plugins, runs, tenants, inspect } = kernel;
  const page = { limit: PAGE_SIZE, newestFirst: true };
  const marked = { includePrivate: true };

  /** `null` unless an evaluator gave the value. */
  async function basisOfVerdict({ runId, evaluations }: RunOverview, { step, evaluation, value }: Verdict) {
    if (value === null) return null;
    const counted = evaluations.find((each) => (step === undefined ? each.id === evaluation : each.step === step));
    if (counted || step === undefined) return counted?.basis ?? null;
    return stepRow(await inspect.step(runId, step)).basis;
  }

  return {
    limits: operation({}, async () => inspect.limits),

    plugins: operation({}, async () => {
      // A plugin that cannot be bundled has no digest to hold authority. Its status says why.
      const withAuthority = (await plugins.list()).map(async (each) => ({
        ...each,
        authority: await inspect.authority(each.id, { version: each.version }).catch(() => null),
      }));
      return Promise.all(withAuthority);
    }),
    plugin: operation({ id }, ({ id }) => plugins.show(id)),
    authority: operation({ id, version: id }, ({ id, version }) => inspect.authority(id, { version })),
    plan: operation(
      {
        id,
        command: z.enum(["enable", "rollback", "disable", "discard", "remove", "grant"]),
        version: optionalText,
        keepAuthority: flag,
        permission: permission.optional(),
        targets: names,
      },
      // The kernel checks which options go with which command.
      ({ id, ...command }) => inspect.plan(id, command as PluginCommand),
    ),

    evaluations: operation({ cursor }, async ({ cursor }) => paged(await kernel.evaluations.list(), cursor)),
    evaluation: operation({ id, cursor }, async ({ id, cursor }) => {
      const { entries, isFinal } = await inspect.leaderboard(id);
      return { ...(await kernel.evaluations.show(id)), ...paged(entries, cursor), entrants: entries.length, isFinal };
    }),

    tenants: operation({ cursor, search: optionalText }, async ({ cursor, search = "" }) => {
      const found = (await tenants.list()).filter(({ id }) => id.includes(search));
      return paged(found, cursor);
    }),
    tenant: operation({ id }, ({ id }) => tenants.show(id)),
    logs: operation({ id, cursor, pluginId: optionalText }, ({ id, ...query }) =>
      tenants.logs(id, { ...query, limit: PAGE_SIZE }),
    ),

    runs: operation({ cursor }, ({ cursor }) => runs.page({ ...page, cursor })),
    run: operation({ id }, async ({ id }) => {
      const run = await runs.overview(id);
      const evaluations = run.evaluations.map(async (each) => ({
        ...each,
        /** Where the lineage of the score that counts ends. */
        resultId: each.step === null ? undefined : (await inspect.step(id, each.step)).artifacts[0]?.id,
      }));
      const acceptance = run.acceptance.map(async (each) => ({ ...each, basis: await basisOfVerdict(run, each) }));
      return { ...run, evaluations: await Promise.all(evaluations), acceptance: await Promise.all(acceptance) };
    }),
    origin: operation({ runId: id, resultId: id }, ({ runId, resultId }) => stepsBehind(kernel, runId, resultId)),
    steps: operation({ id, cursor }, async ({ id, cursor }) => {
      const { items, next } = await runs.steps(id, { cursor, limit: PAGE_SIZE });
      return { items: items.map(stepRow), next };
    }),
    step: operation({ id, step: id }, ({ id, step }) => inspect.step(id, step)),
    failedAttempts: operation({ runId: id, evaluationId: id }, async (query) => {
      const last = [];
      for await (const attempt of everyAttempt((range) => inspect.attempts({ ...query, ...range }))) {
        if (attempt.status === "failed" && last.push(attempt) > PAGE_SIZE) last.shift();
      }
      return last;
    }),

    artifacts: operation(
      { cursor, runId: optionalText, userId: optionalText, parent: optionalText, includePrivate: flag },
      async (query) => {
        const { items, next } = await inspect.artifacts({ ...query, ...page });
        return { items: items.map(label), next };
      },
    ),
    artifact: operation({ id }, async ({ id }) => label(await inspect.artifact(id, marked))),
    lineage: operation({ id }, async ({ id }) => {
      const { artifacts, cutAt } = await inspect.lineage(id, marked);
      return { artifacts: artifacts.map(label), cutAt };
    }),
    content: operation({ id, includePrivate: flag }, async ({ id, includePrivate }) => {
      const artifact = await inspect.artifact(id, { includePrivate });
      const { metadata } = artifact;
      return { metadata, preview: await preview(artifact, inspect.stream(id, { includePrivate })) };
    }),

    events: operation(
      { cursor, type: optionalText, pluginId: optionalText, runId: optionalText, userId: optionalText, since: cursor },
      (query) => inspect.events({ ...query, ...page }),
    ),
  };
}

export type Reads = ReturnType<typeof reads>;
