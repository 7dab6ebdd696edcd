// Everything between a contract's file and a run that may start.
import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import type { Contract } from "../../src/formats/contract.ts";
import { contractFrom } from "../packages/parse.ts";
import type { PluginEntry } from "../registry/entries.ts";
import type { ServiceEnvironment } from "../services/context.ts";
import { readDocument } from "../store/files.ts";
import { inTurns } from "../store/turns.ts";
import { checkExposure, checkSeeds } from "./exposure.ts";
import type { RunInputs } from "./inputs.ts";
import { ContractPaths } from "./paths.ts";
import { planRun } from "./plan.ts";
import type { RunPlugins } from "./plugins.ts";
import { type Privacy, planPrivacy } from "./privacy.ts";

/** Fills `runPlugins` and `inputs`, and runs no plugin's code. Throws `INVALID_CONTRACT` with every problem it finds. */
export async function checkRun(
  { store, limits }: ServiceEnvironment,
  file: string,
  { plugins = [], allowPaths = [] }: { plugins?: PluginEntry[]; allowPaths?: string[] },
  runPlugins: RunPlugins,
  inputs: RunInputs,
): Promise<[Contract, Privacy]> {
  const contract = await contractFrom(await readDocument(file, "INVALID_CONTRACT", limits), file, limits);
  const { source } = contract;
  const folder = realpathSync(dirname(file));
  const paths = new ContractPaths(source, folder, allowPaths.map(allowed), realpathSync(store.dataDir));
  await runPlugins.load(contract, paths, plugins);
  const plan = await planRun(contract, runPlugins, limits);
  const privacy = await inTurns(planPrivacy(contract, plan));
  runPlugins.use([...plan.routes].map(({ plugin }) => plugin).concat(plan.reasoner ?? []));
  await inputs.read(contract, privacy.privateFiles, paths, store.content, limits);
  await checkExposure(source, inputs.hidden, runPlugins.used);
  const hasSeeds = [...plan.routes].some(({ kind }) => kind === "generation");
  if (hasSeeds) await checkSeeds(contract, realpathSync(file), inputs, runPlugins.used);
  source.throwProblems();
  const closed = [...inputs.hidden.map(({ path }) => path), ...(hasSeeds ? [realpathSync(file)] : [])];
  await store.closeFiles(closed);
  return [contract, privacy];
}

function allowed(path: string): string {
  try {
    return realpathSync(path);
  } catch (error) {
    throw new GloveboxError("INVALID_INPUT", `The allowed path ${path} cannot be found: ${messageOf(error)}`);
  }
}
