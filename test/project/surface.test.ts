// The names that users' programs and files rely on. Commands and flags are in test/cli/help.test.ts.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as library from "../../host/kernel/index.ts";
import * as sdk from "../../src/sdk/index.ts";
import { ROOT } from "../support/files.ts";
import { open } from "../support/kernel.ts";

const words = (text) => text.trim().split(/\s+/);

const MANIFEST_KEYS = `id version sdk_version author description entrypoint capabilities name type runtime limits timeout_ms
  memory_mb permissions network programs api secrets hosts header prefix assets resources sha256 access_role trusted_metrics
  dependencies required_hooks deprecated tags use_cases cost_tier cost_per_call_usd min_system_version max_system_version
  homepage license created_at updated_at aliases input_schema output_schema input_guidance example artifact_inputs kind
  required artifact_outputs metrics counts_as usage diagnostics failure_codes generates_targets enum items properties default
  tool retrieval action processing domain reasoner evaluator executor isolate worker trusted_evaluator experiment
  training_run solver_call file_read file_write network_access system_call database_access user_data_access llm_call
  vector_store`;
const CONTRACT_KEYS = `name plugins artifacts path kind evaluations evaluator targets from max_calls significant_digits best
  metric goal budget steps id capability inputs acceptance min max evaluation step reasoner plugin capabilities max_steps
  candidates`;
const EXPORTS = `Kernel toolResult PluginStatus PluginPriority PermissionType CostTier SchemaProperty PluginMetadata
  SYSTEM_VERSION`;
const METHODS = `call close tools callTool select run on forget artifacts.put artifacts.read plugins.load evaluations.create
  evaluations.results runs.list`;

/** Pages, and what they must name between them. */
const DOCUMENTED = {
  manifest: MANIFEST_KEYS,
  "contracts reasoners runs": `${CONTRACT_KEYS} wall_seconds cost_usd llm_tokens training_samples status metrics usage running
    paused interrupted succeeded rejected failed cancelled next memo budgetLeft done files`,
  "plugins permissions storage": `definePlugin execute start stop estimateCost createReasoner success metrics observations
    artifacts resourceUsage error content mediaType parentNames visibility dataset trained_model predictor_output
    analysis_result scientific_report log other research evaluator_private query userId sessionId runId traceId maxTokens
    metadata config signal progress resolvedArtifacts readArtifact bytes text json stream artifactGraph asset evaluation targets
    memory cache router files read readText list write remove fetch exec exitCode stdout stderr db.query api llm.complete
    messages vectors upsert score`,
  executors: `defineExecutor executeJob submit poll cancel collectOutputs collectUsage cleanup job_spec command outputs env
    timeout_seconds cpus memory_mb exit_code stdout.txt stderr.txt executor.local glovebox.local executor.slurm glovebox.slurm`,
  evaluators:
    "eval.classification eval.regression accuracy balanced_accuracy macro_f1 rmse mae r2 predictions labels ID_MISMATCH",
  "library runs evaluations": `${EXPORTS} ${METHODS} glovebox/sdk glovebox/testing dataDir plugins safeMode limits llm api path grants trust
    unjailed secrets config permission targets timeoutMs memoryMb priority retries custom pluginId logs durationMs pluginCode
    stack storeKey manifest digest unload parents producer kernel.inspect evaluation_id maxCalls per openai openai-responses
    anthropic mcp maxCost topK allowPaths kernel.secrets toJsonSchema toToolDescriptor toAnthropicTool isCompatibleWith toDict
    fromDict`,
  cli: "GLOVEBOX_DATA_DIR config.yaml NO_COLOR",
};

const read = (file) => readFileSync(join(ROOT, file), "utf8");

test.each(Object.keys(DOCUMENTED))("every public name is in the docs: %s", (pages) => {
  const text = words(pages)
    .map((page) => read(`docs/${page}.md`))
    .join("\n");
  const code = text.match(/^```.*?^```|`[^`\n]+`/gms).join(" ");
  const isNamed = (name) => new RegExp(`\\b${name.replaceAll(".", "\\.")}\\b`).test(code);
  expect(words(DOCUMENTED[pages]).filter((name) => !isNamed(name))).toEqual([]);
});

test("the readers of manifests and contracts know every documented key", () => {
  for (const [name, keys] of Object.entries({ manifest: MANIFEST_KEYS, contract: CONTRACT_KEYS })) {
    const schema = read(`dist/schemas/${name}.json`);
    expect(words(keys).filter((key) => !schema.includes(`"${key}"`))).toEqual([]);
  }
});

test("the exports and the kernel's methods are there, with one for each command", async () => {
  expect(Object.keys(library)).toEqual(expect.arrayContaining(words(EXPORTS)));
  expect(Object.keys(sdk).sort()).toEqual(["defineExecutor", "definePlugin", "readRecords", "readSample"]);
  const kernel = await open({ engine: false });
  const commands = [
    ...words("list show install enable disable discard rollback remove grant revoke trust unjail supply").map(
      (name) => `plugins.${name}`,
    ),
    ...words("runs.show runs.pause runs.resume runs.cancel secrets.set artifacts.list"),
  ];
  const find = (path) => path.split(".").reduce((owner, key) => owner[key], kernel);
  expect([...words(METHODS), ...commands].filter((path) => typeof find(path) !== "function")).toEqual([]);
});
