import { GloveboxError } from "../../src/errors.ts";
import type { Producer } from "../../src/values/artifact.ts";
import { noDecisions } from "../authority/authority.ts";
import { noSuchCapability } from "../registry/names.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { RunContext } from "./run.ts";

type Files = Record<string, string>;

/** Code that a reasoner wrote. It has a process of its own for one step, claims no names, and has no authority. */
export async function loadCandidate({ opener }: RunContext, files: Files): Promise<LoadedPlugin> {
  const { spec } = await opener.loaded({ files }, {});
  const { type, capabilities } = spec.manifest;
  if (["evaluator", "executor", "reasoner"].includes(type) || capabilities.some((each) => each.generatesTargets)) {
    throw new GloveboxError("PERMISSION_DENIED", "A candidate must be an ordinary plugin. Remove its type.");
  }
  // Not even `safeMode: false` grants it anything: the operator has never seen this code.
  return opener.exactly({ ...spec, decisions: noDecisions() });
}

/** The run as a candidate's step has it. What is left of the quota is split evenly among `steps`, its own included. */
export function confine(run: RunContext, inputs: string[], steps: number): RunContext {
  const room = run.store.artifacts.room(run.scope);
  const share = {
    bytes: Math.floor(room.bytes / steps),
    artifacts: Math.max(1, Math.floor(room.artifacts / steps) - 1),
  };
  return { ...run, meter: { ...run.meter, candidate: { inputs, share } } };
}

export function catalogueOf(candidate: LoadedPlugin): Catalogue {
  return {
    plugin: () => undefined,
    resolve(name) {
      const route = candidate.routes.get(name);
      if (route) return route;
      throw noSuchCapability(name, [...candidate.routes.keys()]);
    },
  };
}

/** Stores the code as an artifact, which `kernel.plugins.load` takes as it is. `also` joins the transaction. */
export async function storeCandidate(
  { store, scope }: RunContext,
  files: Files,
  producer: Producer,
  also: (id: string) => void,
): Promise<void> {
  const content = await store.content.stage(`${JSON.stringify({ files }, null, 2)}\n`);
  try {
    store.transaction(() => {
      const [record] = store.artifacts.add([{ name: "candidate.json", kind: "candidate", content, producer }], scope);
      also(record?.id as string);
    });
  } finally {
    await content.discard();
  }
}
