// Each feature, at two sizes. `prepare` makes an input, `through` takes it through an interface, and `plain` does the
// same work with no sandbox. Both give the same answer.
import { createHash, randomBytes } from "node:crypto";
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { scratch, writeFolder } from "../harness/jobs.mjs";
import { run } from "./plain.mjs";
import { total, WORK } from "./work.mjs";

const range = (length) => Array.from({ length }, (_, at) => at);
const save = (name, content) => join(writeFolder(scratch("inputs"), { [name]: content }), name);
const sha256 = (file) => createHash("sha256").update(readFileSync(file)).digest("hex");

export function manifest(id, capabilities, more) {
  const about = { id, version: "1.0.0", sdk_version: 1, author: "Glovebox", description: "Works." };
  const listed = Object.entries(capabilities).map(([id, input_schema]) => ({
    id,
    description: "Works.",
    input_schema,
  }));
  return JSON.stringify({ ...about, entrypoint: "index.js", capabilities: listed, ...more });
}

export const TASK = {
  ...{ task_id: "double", prompt: "def double(n):\n", entry_point: "double" },
  test: "def check(candidate):\n    for n in range(10):\n        assert candidate(n) == 2 * n\n",
};

const inPlugin = (name, title, sizes) => ({
  ...{ name, title, sizes, needs: "call" },
  prepare: (size, { url }) => ({ size, url }),
  through: async ({ call }, inputs) => (await call(name, inputs)).answer,
  plain: (inputs, { ctx }) => WORK[name](ctx, inputs),
});

const echo = (name, title, plain) => ({
  ...{ name, title, sizes: [200, 20_000], needs: "call" },
  prepare: (size) => ({ notes: range(size).map((id) => ({ id, title: `Note ${id}`, stars: id / 8 })) }),
  through: async ({ call }, inputs) => (await call(`${name}.echo`, inputs)).notes.length,
  plain: async (inputs, peers) => (await plain(inputs, peers)).notes.length,
});

let installs = 0;
let batches = 0;

export const FEATURES = [
  inPlugin("inserts", "SQL: inserts in a transaction", [100, 2_000]),
  inPlugin("rows", "SQL: rows of one query", [2_000, 100_000]),
  inPlugin("vectors", "Vectors of 384, with 20 searches", [100, 2_000]),
  inPlugin("files", "Files written, listed and read", [10, 200]),
  {
    ...inPlugin("note", "Calls that each write a new file", [50, 1_000]),
    through: ({ call }, { size }) => total(size, async (at) => (await call("note", { size: at, url: "" })).answer),
    plain: ({ size }, { ctx }) => total(size, (at) => WORK.note(ctx, { size: at })),
  },
  inPlugin("file", "MiB of a file written and read", [2, 32]),
  inPlugin("requests", "fetch: requests", [10, 200]),
  inPlugin("download", "fetch: MiB of a response", [2, 32]),
  inPlugin("programs", "Programs run", [1, 10]),
  inPlugin("routed", "Programs run, with a network", [1, 10]),
  inPlugin("output", "Lines that a program prints", [10_000, 1_000_000]),
  echo("python", "Python: records in and out", (inputs, { askPython }) => askPython(inputs)),
  echo("wrapped", "Wrapped server: records in and out", async (inputs, { server }) => {
    return (await server.callTool({ name: "echo", arguments: inputs })).structuredContent;
  }),
  {
    ...{ name: "artifact", title: "MiB of an artifact stored and read", sizes: [2, 32], needs: "artifact" },
    prepare: (size) => save("artifact", randomBytes(size << 20)),
    through: ({ artifact }, file) => artifact(file),
    plain(file) {
      copyFileSync(file, scratch("copy"));
      return readFileSync(scratch("copy")).length;
    },
  },
  {
    ...{ name: "install", title: "Install: modules in a ZIP", sizes: [20, 400], needs: "install" },
    async prepare(size, { pack }) {
      const id = `upload-${++installs}`;
      const modules = range(size).map((at) => [`m${at}.js`, `export default "${randomBytes(500).toString("hex")}";`]);
      const imports = range(size).map((at) => `import m${at} from "./m${at}.js";`);
      const folder = writeFolder(scratch(id), {
        ...Object.fromEntries(modules),
        "plugin.json": manifest(id, { [id]: {} }),
        "index.js": `${imports.join("\n")}\nexport default { execute: () => [${range(size).map((at) => `m${at}`)}] };`,
      });
      return { folder, zip: save("upload.zip", await pack(folder)) };
    },
    through: async ({ install }, { zip }) => (await install(zip)).version === "1.0.0",
    async plain({ folder }) {
      const { errors } = await build({
        entryPoints: [join(folder, "index.js")],
        bundle: true,
        outfile: scratch("out.js"),
      });
      return errors.length === 0;
    },
  },
  {
    ...{ name: "run", title: "Run: steps that each store a file", sizes: [10, 200], needs: "run" },
    prepare(size) {
      const steps = [{ id: "count", capability: "count", for_each: range(size).map((n) => ({ n })) }];
      return { size, contract: save("contract.json", JSON.stringify({ name: "steps", steps })) };
    },
    through: async ({ run }, { contract }) => (await run(contract)).steps.filter((step) => step.success).length,
    plain: ({ size }) => range(size).map((n) => writeFileSync(scratch(`step-${n}`), `${n}`, { flush: true })).length,
  },
  {
    ...{ name: "score", title: "Scoring: samples of Python", sizes: [5, 100], needs: "score" },
    prepare(size) {
      const completions = range(size).map((at) => `    return n + n  # ${++batches}.${at}\n`);
      const lines = completions.map((completion) => JSON.stringify({ task_id: TASK.task_id, completion }));
      return { completions, file: save("samples.jsonl", lines.join("\n")) };
    },
    through: ({ score }, { file }) => score(file),
    async plain({ completions }, { python }) {
      const left = completions.values();
      const lane = async () => {
        for (const code of left) await run(python, ["-c", `${TASK.prompt}${code}${TASK.test}check(double)`]);
      };
      await Promise.all(range(availableParallelism()).map(lane));
      return 1;
    },
  },
  {
    ...{ name: "verify", title: "verify: artifacts of 16 KiB", sizes: [100, 2_000], needs: "verify" },
    /** Each size is a data folder of its own. */
    hasOwnFolder: true,
    prepare: (size) => scratch(`data-${size}`),
    through: async ({ verify }) => (await verify()).ok,
    plain(dataDir) {
      const paths = readdirSync(dataDir, { recursive: true }).map((name) => join(dataDir, name));
      return paths.filter((path) => statSync(path).isFile()).map(sha256).length > 0;
    },
  },
];
