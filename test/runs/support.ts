import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { folder } from "../support/files.ts";
import { CLI, pluginFiles } from "../support/kernel.ts";

export const CANARY = "canary-5d1c9e07";
export const LABELS = `id,label\n1,a\n2,b\n3,a\n4,${CANARY}\n`;

/** A plugin for `project`. */
export const part = (id, handlers, more = {}) => ({ id, files: pluginFiles(id, handlers, more) });

/** A reasoner whose `next(view, ctx)` has this body. */
export const reasoner = (body, more = {}) =>
  part(
    "thinker",
    {},
    { type: "reasoner", methods: `createReasoner: () => ({ async next(view, ctx) { ${body} } }),`, ...more },
  );

/** `guess` with `right: n` gets n of the four labels right, for n up to 3. */
export const GUESSER = part("guesser", {
  guess: {
    input_schema: { right: "integer" },
    metrics: ["accuracy"],
    body: `const rows = ["a", "b", "a", "x"].map((label, at) => (at + 1) + "," + (at < inputs.right ? label : "x"));
      return { metrics: { accuracy: 1 }, artifacts: [{ name: "p.csv", content: ["id,label", ...rows].join("\\n") }] };`,
  },
});

export const holdout = (more = {}) => ({
  holdout: { evaluator: "eval.classification", targets: { labels: "labels.csv" }, ...more },
});

export const score = (from, id = "score") => ({
  id,
  capability: "eval.classification",
  inputs: { evaluation_id: "holdout" },
  artifacts: { predictions: from },
});

/** A folder with a contract, its plugins and `labels.csv`. Gives the contract's path. */
export function project(contract, parts = [], files = {}) {
  const code = parts.flatMap(({ id, files }) => Object.entries(files).map(([name, text]) => [`${id}/${name}`, text]));
  const text = stringify(
    { name: "test", plugins: parts.map(({ id }) => `./${id}`), ...contract },
    { aliasDuplicateObjects: false },
  );
  return join(
    folder({ "contract.yaml": text, "labels.csv": LABELS, ...Object.fromEntries(code), ...files }),
    "contract.yaml",
  );
}

/** The command line in a process of its own. `said(pattern)` settles once its standard error matches. */
export function driver(args) {
  const child = spawn(process.execPath, [CLI, ...args], { stdio: ["ignore", "pipe", "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].on("data", (chunk) => {
      output[name] += chunk;
    });
  }
  const ended = once(child, "close").then(([status]) => ({ status, ...output }));
  const said = (pattern) =>
    new Promise((resolve, reject) => {
      const look = () => pattern.test(output.stderr) && resolve(pattern.exec(output.stderr));
      child.stderr.on("data", look);
      look();
      ended.then(() => reject(new Error(`It ended without saying ${pattern}:\n${output.stderr}${output.stdout}`)));
    });
  const kill = (signal = "SIGKILL") => {
    child.kill(signal);
    return ended;
  };
  return { said, ended, kill, runId: async () => (await said(/Run ([0-9a-f]{32})/))[1] };
}
