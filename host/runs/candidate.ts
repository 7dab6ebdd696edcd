import { GloveboxError } from "../../src/errors.ts";
import type { Producer } from "../../src/values/artifact.ts";
import { noDecisions } from "../authority/authority.ts";
import type { Step } from "../calls/call.ts";
import { routeOf } from "../registry/names.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import { fixedArtifacts } from "../services/context.ts";
import type { RunContext } from "./context.ts";

type Files = Record<string, string>;

/** Code that a reasoner wrote. It has a process of its own for one step, claims no names, and has no authority. */
export async function loadCandidate({ plugins: { opener } }: RunContext, files: Files): Promise<LoadedPlugin> {
  const { spec } = await opener.loaded({ files }, {});
  const { type, capabilities } = spec.manifest;
  if (["evaluator", "executor", "reasoner"].includes(type) || capabilities.some((each) => each.generatesTargets)) {
    throw new GloveboxError("PERMISSION_DENIED", "A candidate must be an ordinary plugin. Remove its type.");
  }
  // Not even `safeMode: false` grants it anything: the operator has never seen this code.
  return opener.exactly({ ...spec, decisions: noDecisions() });
}

/** It sees only its inputs. What is left of the run's quota is split evenly among `steps`, its own included. */
export function confine({ store, scope }: RunContext, inputs: string[], steps: number): Step["setup"] {
  const room = store.artifacts.room(scope);
  return {
    unprivileged: "candidate",
    artifacts: fixedArtifacts(inputs.map((id) => store.artifacts.get(id, scope))),
    outputShare: {
      bytes: Math.floor(room.bytes / steps),
      artifacts: Math.max(1, Math.floor(room.artifacts / steps) - 1),
    },
  };
}

export function catalogueOf(candidate: LoadedPlugin): Catalogue {
  return { plugin: () => undefined, resolve: (name) => routeOf(candidate, name) };
}

/** Stores the code as an artifact, which `kernel.plugins.load` takes as it is. `also` joins the transaction. */
export async function storeCandidate(
  { store, scope }: RunContext,
  files: Files,
  producer: Producer,
  also: (id: string) => void,
): Promise<void> {
  await store.content.withStaged(`${JSON.stringify({ files }, null, 2)}\n`, (content) =>
    store.write(() => {
      const [record] = store.artifacts.add([{ name: "candidate.json", kind: "candidate", content, producer }], scope);
      also(record?.id as string);
    }),
  );
}
