import { GloveboxError } from "../../src/errors.ts";
import type { Scope } from "../../src/values/scope.ts";
import { requireWalls } from "../authority/guard.ts";
import { unmetDependency } from "../registry/dependencies.ts";
import type { Ready } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Route } from "../registry/route.ts";
import type { Walls } from "../walls/index.ts";
import type { CallEvent, Hooks } from "./hooks.ts";

/** Whether a plugin can be called at all. */
export function requireAvailable(
  { manifest, authority }: Ready,
  catalogue: Catalogue,
  hooks: Hooks,
  walls: Walls,
): void {
  const { id, requiredHooks, dependencies } = manifest;
  requireWalls(manifest, authority, walls);
  for (const event of requiredHooks) {
    if (hooks.has(event)) continue;
    throw new GloveboxError(
      "UNAVAILABLE",
      `${id} needs the application to handle ${event}. Add kernel.on("${event}", …).`,
    );
  }
  const problem = dependencies.length > 0 && unmetDependency(manifest, (other) => catalogue.plugin(other)?.manifest);
  if (problem) throw new GloveboxError("UNAVAILABLE", `${id} cannot be called: ${problem}.`);
}

/** Whether this call may be made now. */
export function authorise(
  route: Route,
  plugin: Ready,
  scope: Scope,
  catalogue: Catalogue,
  hooks: Hooks,
  walls: Walls,
  isContractStep: boolean,
  now: number,
): void {
  requireAvailable(plugin, catalogue, hooks, walls);
  if (route.capability.generatesTargets && !isContractStep) {
    const problem = "makes hidden answers, so only a contract's own steps can call it";
    throw new GloveboxError("PERMISSION_DENIED", `${route.capability.id} ${problem}.`);
  }
  const waitMs = route.plugin.health.admit(scope.fairnessKey, now);
  if (waitMs === 0) return;
  const rest = `It gets a trial call in ${Math.ceil(waitMs / 1000)} s.`;
  throw new GloveboxError("UNAVAILABLE", `${plugin.manifest.id} has failed most of this user's calls. ${rest}`);
}

/** Asks the application, which may take as long as a person does. A signal ends the wait. */
export async function approve(hooks: Hooks, event: CallEvent, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  const signal = AbortSignal.any(signals.filter((each) => each !== undefined));
  let onAbort = () => {};
  const aborted = new Promise<never>((_, reject) => {
    onAbort = () => reject(new GloveboxError("CANCELLED", "The call was cancelled."));
  });
  signal.addEventListener("abort", onAbort);
  if (signal.aborted) onAbort();
  try {
    await (signal.aborted ? aborted : Promise.race([hooks.approve(event), aborted]));
  } finally {
    signal.removeEventListener("abort", onAbort);
  }
}
