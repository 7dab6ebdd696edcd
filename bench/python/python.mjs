// Python plugins beside Python with no sandbox: node bench/python/python.mjs [warm] [scope] [crunch]
// Both sides use BENCH_PYTHON, or else /usr/bin/python3. `scope` needs scikit-learn there.
import { deepStrictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Kernel } from "../../dist/index.js";

const ROUNDS = 5;
const here = dirname(fileURLToPath(import.meta.url));
const python = process.env.BENCH_PYTHON ?? "/usr/bin/python3";
const dataDir = mkdtempSync(join(tmpdir(), "glovebox-python-"));
const kernel = await Kernel.open({ dataDir, python });

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const runPython = (...args) => execFileSync(python, ["-B", ...args], { encoding: "utf8" });

function load(entrypoint, inputs, dependencies = []) {
  const about = { id: "bench", version: "1.0.0", sdk_version: 1, author: "Glovebox", description: "Works." };
  const capabilities = Object.entries(inputs).map(([id, input_schema]) => ({
    id,
    description: "Works.",
    input_schema,
  }));
  const sources = [entrypoint, "work.py"].map((name) => [name, readFileSync(join(here, "plugin", name))]);
  const manifest = JSON.stringify({ ...about, entrypoint, dependencies, capabilities });
  return kernel.plugins.load({ files: { "plugin.json": manifest, ...Object.fromEntries(sources) } });
}

/** As in peer.py, the first half warms up. */
async function medianMs(calls, once, expected) {
  const times = [];
  for (let made = 0; made < 2 * calls; made++) {
    const startedAt = performance.now();
    const result = await once();
    times.push(performance.now() - startedAt);
    deepStrictEqual(result?.error ?? result?.observations, expected);
  }
  return median(times.slice(calls));
}

async function besidePeer(where, name, calls, inputs, expected) {
  const plugin = await load("main.py", { echo: { text: "string" }, crunch: { limit: "integer" } });
  return async () => {
    const { ms, answer } = JSON.parse(
      runPython(join(here, "peer.py"), where, name, `${calls}`, JSON.stringify(inputs)),
    );
    deepStrictEqual(answer, expected);
    return [await medianMs(calls, () => plugin.call(name, inputs), expected), ms];
  };
}

const text = { text: "x".repeat(1024) };
const ROWS = {
  warm: ["A warm call with 1 KiB", "ProcessPoolExecutor", 0.5, () => besidePeer("pool", "echo", 2000, text, text)],
  scope: [
    "The first call in a new scope, with scikit-learn",
    "starting Python and importing it",
    0.1,
    async () => {
      const plugin = await load("learner.py", { name: {} }, ["pypi:scikit-learn"]);
      let scopes = 0;
      const inNewScope = () => plugin.call("name", {}, { userId: `user${++scopes}` });
      const afresh = () => void runPython("-c", "from sklearn.linear_model import LogisticRegression");
      return async () => [await medianMs(5, inNewScope, { name: "LogisticRegression" }), await medianMs(1, afresh)];
    },
  ],
  crunch: [
    "Number crunching",
    "plain Python",
    1.05,
    () => besidePeer("plain", "crunch", 3, { limit: 100_000 }, { count: 9592 }),
  ],
};

try {
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ROWS);
  for (const name of names) {
    if (!Object.hasOwn(ROWS, name))
      throw new Error(`There is no row ${name}. The rows: ${Object.keys(ROWS).join(", ")}.`);
    const [title, peer, goal, prepare] = ROWS[name];
    const round = await prepare();
    const rounds = [];
    while (rounds.length < ROUNDS) rounds.push(await round());
    const [own, theirs] = [0, 1].map((side) => median(rounds.map((each) => each[side])).toPrecision(3));
    const ratio = median(rounds.map(([a, b]) => a / b));
    console.log(
      `${title}: ${own} ms, beside ${theirs} ms for ${peer}. Ratio: ${ratio.toFixed(3)}. The goal is at most ${goal}.`,
    );
    if (ratio > goal) process.exitCode = 1;
  }
} finally {
  await kernel.close();
  rmSync(dataDir, { recursive: true });
}
