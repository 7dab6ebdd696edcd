import { randomUUID } from "node:crypto";
import { type ErrorInfo, GloveboxError } from "../../../src/errors.ts";
import { counted } from "../../../src/figures.ts";
import type { Who } from "../../../src/values/scope.ts";
import { Artifacts } from "../../kernel/artifacts.ts";
import { Core, type KernelOptions } from "../../kernel/core.ts";
import { forget } from "../../kernel/erase.ts";
import type { Route } from "../../registry/plugin.ts";
import { storeFiles } from "../flags.ts";
import { type Phase, runPhase } from "./load.ts";
import { type Memory, MemoryMeter } from "./memory.ts";

const CONCURRENCY = [1, 4, 16, 64];
/** A default level is left out where its calls, one after another, would take longer than this. */
const LONGEST_QUEUE_MS = 10_000;

export interface Plan {
  capability: string;
  /** Default: the capability's example. */
  inputs: Record<string, unknown> | undefined;
  /** Each artifact input's name and file. */
  files: string[][];
  phaseMs: number;
  concurrency: number[] | undefined;
  allowRepeats: boolean;
  signal: AbortSignal;
  note(line: string): void;
}

export interface Measures {
  capability: string;
  plugin: string;
  version: string;
  runtime: string;
  coldStart: { totalMs: number; openMs: number; bundleMs: number; firstCallMs: number };
  latency: Phase;
  throughput: Phase[];
  /** Null for an evaluator, whose process lasts for one sealed attempt. */
  memory: Memory | null;
}

/** Carries a call's own error out of the phase that it ends. */
class CallFailed extends Error {
  readonly info: ErrorInfo;

  constructor(info: ErrorInfo) {
    super(info.message);
    this.info = info;
  }
}

/** It opens the kernel's core, since the public class shows nothing of a plugin's processes. */
export async function measure(options: KernelOptions, plan: Plan): Promise<Measures | { error: ErrorInfo }> {
  const [core, openMs] = await timed(() => Core.open(options));
  try {
    const route = core.registry.resolve(plan.capability);
    if (!plan.allowRepeats) refuseRepeats(route);
    // A user of its own, so that all that the calls store can be erased, and nobody's quota is spent.
    const who = { userId: `bench-${randomUUID()}`, sessionId: "bench" };
    try {
      return await measureRoute(core, route, who, plan, openMs);
    } finally {
      await forget(core, { userId: who.userId });
    }
  } catch (error) {
    if (error instanceof CallFailed) return { error: error.info };
    throw error;
  } finally {
    await core.close();
  }
}

function refuseRepeats({ plugin: { manifest }, capability, kind }: Route): void {
  const reason =
    (manifest.type === "action" && "is an action, so each call changes the world") ||
    (kind === "evaluation" && "is an evaluator, so each call is an attempt that tells something of its targets") ||
    (manifest.costPerCallUsd && `costs $${manifest.costPerCallUsd} a call`);
  if (!reason) return;
  const fix = "Measuring calls it up to thousands of times. If that is safe, add --allow-repeats.";
  throw new GloveboxError("INVALID_INPUT", `${capability.id} ${reason}.\n${fix}`);
}

async function measureRoute(core: Core, route: Route, who: Who, plan: Plan, openMs: number): Promise<Measures> {
  const { phaseMs, signal, note } = plan;
  const { id, example } = route.capability;
  const inputs = plan.inputs ?? example ?? {};
  const artifacts = await storeFiles(new Artifacts(core), plan.files, who);
  const options = { ...who, signal, ...(plan.files.length > 0 && { artifacts }) };
  let calls = 0;
  const call = async () => {
    const number = ++calls;
    const { error } = await core.calls.call(core.registry, id, inputs, options);
    if (!error) return;
    const lacksInputs = error.code === "INVALID_INPUT" && !plan.inputs && !example;
    const fix = lacksInputs ? "\nGive --input, or add an example to the capability in its manifest." : "";
    throw new CallFailed({ ...error, message: `Call ${number} of ${id} failed: ${error.message}${fix}` });
  };

  const [plugin, bundleMs] = await timed(() => route.plugin.prepare());
  const meter = new MemoryMeter(plugin);
  const phase = async (title: string, concurrency: number) => {
    note(`Measuring ${title}…`);
    // Unmeasured: the compiler warms up, and a busy plugin gets its further processes.
    await runPhase(call, concurrency, phaseMs / 2);
    const measured = await runPhase(call, concurrency, phaseMs);
    await meter.read();
    return measured;
  };
  try {
    const [, firstCallMs] = await timed(call);
    const latency = await phase("one call at a time", 1);
    const throughput: Phase[] = [];
    for (const level of plan.concurrency ?? CONCURRENCY) {
      if (level === 1) throughput.push(latency);
      else if (plan.concurrency || level * latency.medianMs <= LONGEST_QUEUE_MS) {
        throughput.push(await phase(`${counted(level, "call")} in flight`, level));
      } else note(`Left out ${counted(level, "call")} in flight, as too slow. Ask for it with --concurrency ${level}.`);
    }
    const { id: pluginId, version, runtime } = plugin.manifest;
    return {
      ...{ capability: id, plugin: pluginId, version, runtime },
      coldStart: { totalMs: openMs + bundleMs + firstCallMs, openMs, bundleMs, firstCallMs },
      latency,
      throughput,
      memory: route.kind === "evaluation" ? null : meter.peaks,
    };
  } finally {
    meter.stop();
  }
}

async function timed<T>(work: () => Promise<T>): Promise<[value: T, ms: number]> {
  const startedAt = performance.now();
  return [await work(), performance.now() - startedAt];
}
