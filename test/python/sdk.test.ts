// What is particular to the Python SDK. The tests of `ctx` and of authority that every runtime shares are elsewhere.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { selectRows } from "../../src/values/holdout.ts";
import { folder, ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { EVALUATOR, indent, open, plugin } from "../support/kernel.ts";
import { resolvers } from "../support/permissions.ts";

async function python(handlers, { entry = {}, kernel = {}, ...more } = {}) {
  return open({ ...kernel, plugins: [{ path: plugin("py", handlers, { runtime: "python", ...more }), ...entry }] });
}

const plain = (body, more = {}) => ({ body, plain: true, ...more });
const logsOf = ({ logs }) => logs.map(({ level, message }) => `${level} ${message}`);
const EVAL = plain('return {"observations": {"value": eval(inputs["code"])}}', { input_schema: { code: "string" } });

jailTest(
  "dataclasses, tuples, enums and dates are results, and what JSON would damage is refused by path",
  async () => {
    const top = `
    import collections, dataclasses, datetime, decimal
    @dataclasses.dataclass
    class Fit:
        slope: float
        span: object = None
    looped = Fit(1)
    looped.span = [looped]
    deep = []
    for _ in range(200): deep = [deep]`;
    const kernel = await python({ give: EVAL }, { top });
    const give = (code) => kernel.call("give", { code });
    const sound = `[Fit(0.5, (1, 2)), ArtifactType.DATASET, datetime.date(2020, 1, 2), collections.Counter("aa"),
    2**53 - 1, "é\\ud800😀", {"__proto__": True}]`;
    expect(JSON.stringify((await give(sound)).observations.value)).toBe(
      '[{"slope":0.5,"span":[1,2]},"dataset","2020-01-02",{"a":2},9007199254740991,"é\\ud800😀",{"__proto__":true}]',
    );
    for (const [code, words] of [
      ['Fit(1, [0, float("nan")])', "result.observations.value.span[1] is NaN"],
      ['{"a b": float("-inf")}', 'value["a b"] is -Infinity'],
      ["[2**53 + 1]", "value[0] is an integer beyond 2**53"],
      ["{1: 2}", "value has the key 1"],
      ["{1}", "value is a set"],
      ["decimal.Decimal(1)", "value is a Decimal"],
      ['b"x"', "artifacts"],
      ["looped", "value.span[0] is a cycle"],
    ]) {
      expect((await give(code)).error).toEqual({ code: "INVALID_RESULT", message: expect.stringContaining(words) });
    }
    expect((await give("deep")).error).toMatchObject({
      code: "LIMIT_EXCEEDED",
      message: expect.stringContaining("valueDepth"),
    });
  },
);

jailTest(
  "print, logging, warnings, and what native code, threads and workers write become the call's logs",
  async () => {
    const say = plain(`
    print("one", 1)
    logging.getLogger("mine").info("two %s", 2)
    logging.warning("three")
    warnings.warn("four")
    print("five", file=sys.stderr)
    ctypes.CDLL(None).puts(b"six")
    thread = threading.Thread(target=print, args=["seven"])
    thread.start()
    thread.join()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply(print, ["eight"])
    print("nine", end="")`);
    const flood = plain('for _ in range(100): os.write(1, b"x" * 999 + b"\\n"); print("y" * 999)');
    const top = "import ctypes, logging, multiprocessing, threading, warnings";
    const kernel = await python({ say, flood }, { top, kernel: { limits: { logBytes: 10_000 } } });
    const flooded = await kernel.call("flood");
    expect(flooded.logs.at(-1).message).toMatch(/\[cut]$/);
    expect(logsOf(await kernel.call("say"))).toEqual([
      ...["info one 1", "info two 2", "warn three", expect.stringMatching(/^warn main.py:\d+: UserWarning: four$/)],
      ...["error five", "info six", "info seven", "info eight", "info nine"],
    ]);
  },
);

jailTest("a traceback shows the plugin's own files and lines, and neither the SDK's nor a library's", async () => {
  const files = { "tools/parse.py": "import json\n\ndef parse(text):\n    return json.loads(text)\n" };
  const handlers = {
    fail: `
      try:
          parse("{")
      except ValueError as error:
          raise RuntimeError("no settings") from error`,
    leave: 'sys.exit("enough")',
    lack: plain("import no_such_package"),
  };
  const kernel = await python(handlers, { files, top: "from tools.parse import parse" });
  const { error } = await kernel.call("fail");
  expect(error.message).toMatch(/^RuntimeError: no settings\nCaused by: JSONDecodeError: Expecting/);
  expect(error.stack).toContain('  File "tools/parse.py", line 4, in parse\n    return json.loads(text)');
  expect(new Set(error.stack.match(/(?<=File ").*(?=")/g))).toEqual(new Set(["main.py", "tools/parse.py"]));
  expect((await kernel.call("leave")).error).toMatchObject({ code: "PLUGIN_THREW", message: "SystemExit: enough" });
  expect((await kernel.call("lack")).error.message).toMatch(/'no_such_package' in .+ install .*no_such_package$/);
});

jailTest("the context blocks in a plain method and in threads, and is awaited in any event loop", async () => {
  const handlers = {
    plain: plain(`
      async def both():
          return await asyncio.gather(ctx.api("twice", 2), ctx.api("twice", 3))
      with ThreadPoolExecutor(8) as pool:
          many = sum(pool.map(lambda n: ctx.api("twice", n), range(50)))
      return {"observations": {"got": [ctx.api("twice", 1), asyncio.run(both()), many]}}`),
    awaited: `many = await asyncio.gather(*(ctx.api("twice", n) for n in range(200)))
      return {"observations": {"got": [sum(many), await asyncio.to_thread(lambda: ctx.api("twice", 4))]}}`,
  };
  const kernel = await python(handlers, {
    ...{ top: "from concurrent.futures import ThreadPoolExecutor", permissions: ["user_data_access"], api: ["twice"] },
    ...{ entry: { grants: ["user_data_access"] }, kernel: { api: { twice: (n) => 2 * n } } },
  });
  expect((await kernel.call("plain")).observations.got).toEqual([2, [4, 6], 2450]);
  expect((await kernel.call("awaited")).observations.got).toEqual([39_800, 8]);
});

jailTest(
  "async calls of one scope overlap, each with its own log, and a plain method can call its own plugin",
  async () => {
    const handlers = {
      "py.wait": 'ctx.progress(0); await opened.wait(); print("waited")',
      "py.open": 'opened.set(); print("opened")',
      "py.nest": plain(
        `
      below = ctx.call("py.nest", {"n": inputs["n"] - 1}).observations["sum"] if inputs["n"] else 0
      print(inputs["n"])
      return {"observations": {"sum": inputs["n"] + below}}`,
        { input_schema: { n: "integer" } },
      ),
    };
    const calling = { permissions: ["plugin_call"], calls: ["py.nest"], entry: { grants: ["plugin_call"] } };
    const kernel = await python(handlers, { top: "opened = asyncio.Event()", ...calling });
    const begun = resolvers();
    const waiting = kernel.call("py.wait", {}, { onProgress: begun.resolve });
    await begun.promise;
    expect((await kernel.call("py.nest", { n: 2 })).observations).toEqual({ sum: 3 });
    expect([logsOf(await kernel.call("py.open")), logsOf(await waiting)]).toEqual([["info opened"], ["info waited"]]);
  },
);

jailTest("an async method is a task of its own from its first line, whether or not it ever suspends", async () => {
  const handlers = {
    keep: 'kept.append(asyncio.current_task()); name.set("left over")',
    work: `
      task, token = asyncio.current_task(), name.set(name.get() + "mine")
      kept[0].cancel()
      asyncio.get_running_loop().call_soon(task.cancel)
      try: await asyncio.Event().wait()
      except asyncio.CancelledError: await asyncio.sleep(0)
      got = [name.get(), task is asyncio.current_task(), task in kept, await asyncio.wait_for(ctx.artifact_graph(), 600)]
      name.reset(token)
      return {"observations": {"got": got}}`,
  };
  const top = 'import contextvars\nkept, name = [], contextvars.ContextVar("name", default="")';
  const kernel = await python(handlers, { top });
  await kernel.call("keep");
  expect((await kernel.call("work")).observations.got).toEqual(["mine", true, false, []]);
});

jailTest("a cancelled call is told so, whether it awaits, polls its signal or waits for the kernel", async () => {
  const noting = (code) => `\ntry:\n${indent(code, 4)}\nexcept BaseException as error:\n    print(repr(error))`;
  const handlers = {
    awaits: noting("ctx.progress(0); await asyncio.sleep(600)"),
    polls: plain(noting("ctx.progress(0)\nwhile True: ctx.signal.throw_if_aborted()")),
    asks: plain(noting("ctx.progress(0); ctx.cache.never()")),
    spins: plain("ctx.progress(0)\nwhile True: pass"),
    works: "",
  };
  const kernel = await python(handlers);
  const cancel = async (name) => {
    const stop = new AbortController();
    const cache = { never: () => new Promise(() => {}) };
    const result = await kernel.call(name, {}, { cache, signal: stop.signal, onProgress: () => stop.abort() });
    expect(result.error.code).toBe("CANCELLED");
    return logsOf(result).join();
  };
  // On a crowded machine the kernel may end the process before the plugin has had its turn.
  await expect.poll(() => cancel("awaits")).toBe("info CancelledError()");
  for (const name of ["polls", "asks"]) await expect.poll(() => cancel(name)).toContain("The call was cancelled.");
  await cancel("spins");
  expect((await kernel.call("works")).success).toBe(true);
});

jailTest("the workspace lasts for one call, and a file in it can be an artifact's content", async () => {
  const make = plain(`global last
    gone = last is None or not last.exists()
    last = ctx.workspace
    (last / "model.bin").write_bytes(b"weights")
    return PluginResult(observations={"gone": gone}, artifacts=(PluginArtifact("model.bin", content=last / "model.bin"),))`);
  const kernel = await python({ make }, { top: "last = None" });
  await kernel.call("make");
  const { observations, artifacts } = await kernel.call("make");
  expect(observations).toEqual({ gone: true });
  expect(Buffer.from(await kernel.artifacts.read(artifacts[0].id)).toString()).toBe("weights");
});

jailTest(
  "the file's manifest is bound, a failed start is stopped and tried again, and stop runs at the end",
  async () => {
    const methods = `
    @property
    def manifest(self):
        return PluginManifest(id="claimed")
    async def start(self):
        starts.append(self.manifest.id)
        if len(starts) == 1: raise OSError("not yet")
    def stop(self):
        print("stopped after", *starts)`;
    const kernel = await python(
      { work: "" },
      { top: "import builtins\nstarts = vars(builtins).setdefault('s', [])", methods },
    );
    const lines = [];
    kernel.on("plugin.log", ({ message }) => void lines.push(message));
    expect((await kernel.call("work")).error).toMatchObject({
      code: "LOAD_FAILED",
      message: "py: start() failed: OSError: not yet",
    });
    expect((await kernel.call("work")).success).toBe(true);
    await kernel.close();
    expect(lines).toEqual(["stopped after py", "stopped after py py"]);
  },
);

jailTest(
  "the entrypoint names the class where a file has several, and may be named like a standard module",
  async () => {
    const files = {
      "json.py": `from glovebox import *
class Base(ScientificPlugin):
    def execute(self, *_): return PluginResult(observations={"name": type(self).__name__})
class One(Base): pass
class Two(Base): pass`,
    };
    const callWith = async (entrypoint) => (await python({ who: "" }, { files, entrypoint })).call("who");
    expect((await callWith("json.py:Two")).observations).toEqual({ name: "Two" });
    expect((await callWith("json.py")).error.message).toContain("has the plugins One, Two. Name one");
  },
);

const executor = (methods) => {
  const files = {
    "run.py": `import subprocess\nfrom glovebox import *\nclass Run(ExecutorPlugin):${indent(methods, 4)}`,
  };
  const job = { body: "", input_schema: { job_spec: "object" } };
  return python({ job }, { type: "executor", entrypoint: "run.py", files });
};

for (const [kind, methods] of Object.entries({
  "runs a job in one call": `
    async def execute_job(self, job, context):
        done = subprocess.run(job.command, cwd=context.workspace, capture_output=True, text=True)
        return JobResult(exit_code=done.returncode, stdout=done.stdout)`,
  submits: `
    def submit(self, job, key, context):
        return {"the_command": job.command}
    async def poll(self, handle, context):
        return "done"
    def cancel(self, handle, context):
        pass
    def collect_outputs(self, handle, context):
        done = subprocess.run(handle["the_command"], cwd=context.workspace, capture_output=True, text=True)
        return JobResult(exit_code=done.returncode, stdout=done.stdout)`,
})) {
  jailTest(
    `an executor that ${kind} finds the job's inputs in its workspace, and leaves the outputs there`,
    async () => {
      const kernel = await executor(methods);
      const { id } = await kernel.artifacts.put({ name: "in.txt", content: "b\na\n" });
      const script = 'open("out.txt", "w").writelines(sorted(open("in/put"))); print("sorted")';
      const job_spec = { command: ["python3", "-c", script], outputs: ["out.txt"] };
      const { error, artifacts } = await kernel.call("job", { job_spec }, { artifacts: { "in/put": id } });
      expect(error?.message).toBeUndefined();
      const texts = artifacts.map(async ({ name, id }) => [
        name,
        Buffer.from(await kernel.artifacts.read(id)).toString(),
      ]);
      expect(Object.fromEntries(await Promise.all(texts))).toMatchObject({
        "out.txt": "a\nb\n",
        "stdout.txt": "sorted\n",
      });
    },
  );
}

jailTest("what an executor removes or renames in its workspace is gone in its next call", async () => {
  const kernel = await executor(`
    def submit(self, job, key, context):
        subprocess.run(job.command, cwd=context.workspace, check=True)
        return {}
    def poll(self, handle, context):
        return "done"
    def cancel(self, handle, context):
        pass
    def collect_outputs(self, handle, context):
        left = sorted(str(path.relative_to(context.workspace)) for path in context.workspace.rglob("*"))
        return JobResult(exit_code=0, stdout=" ".join(left))`);
  const { id } = await kernel.artifacts.put({ name: "in.txt", content: "a" });
  const script = 'import os, shutil; os.remove("gone"); shutil.rmtree("dir"); os.rename("old", "dir")';
  const staged = Object.fromEntries(["gone", "kept", "old", "dir/sub/file"].map((name) => [name, id]));
  const job_spec = { command: ["python3", "-c", script] };
  const { error, artifacts } = await kernel.call("job", { job_spec }, { artifacts: staged });
  expect(error?.message).toBeUndefined();
  const stdout = await kernel.artifacts.read(artifacts.find(({ name }) => name === "stdout.txt").id);
  expect(Buffer.from(stdout).toString()).toBe("dir kept");
});

jailTest("a copy of the job's workspace that fails half way removes nothing from it", async () => {
  const kernel = await executor(`
    def submit(self, job, key, context):
        from unittest import mock
        with mock.patch("builtins.open", side_effect=OSError("No space left on device")):
            try:
                context.workspace
            except OSError:
                return {}
        raise AssertionError("the copy did not fail")
    def poll(self, handle, context):
        return "done"
    def cancel(self, handle, context):
        pass
    def collect_outputs(self, handle, context):
        return JobResult(exit_code=0, stdout=" ".join(path.name for path in context.workspace.iterdir()))`);
  const { id } = await kernel.artifacts.put({ name: "in.txt", content: "a" });
  const { error, artifacts } = await kernel.call(
    "job",
    { job_spec: { command: ["true"] } },
    { artifacts: { kept: id } },
  );
  expect(error?.message).toBeUndefined();
  const stdout = await kernel.artifacts.read(artifacts.find(({ name }) => name === "stdout.txt").id);
  expect(Buffer.from(stdout).toString()).toBe("kept");
});

jailTest("a generator's private artifact is the target that an evaluator scores on, with rows held back", async () => {
  const make = plain(
    `hidden = ArtifactVisibility.EVALUATOR_PRIVATE
    labels = PluginArtifact.text("labels.json", ArtifactType.DATASET, json.dumps(list(range(10))), visibility=hidden)
    return PluginResult(artifacts=(labels,))`,
    { generates_targets: true },
  );
  const score = plain(
    'return PluginResult(metrics={"total": sum(ctx.evaluation.select(ctx.evaluation.targets["labels"].json()))})',
    { metrics: ["total"], holdout: true },
  );
  const dir = folder({
    "contract.yaml": `name: made
evaluations: { e: { evaluator: score, targets: { labels: { from: make/labels.json } }, holdout: 0.3 } }
steps: [{ id: make, capability: make }, { id: score, capability: score, inputs: { evaluation_id: e } }]`,
  });
  const maker = plugin("maker", { make }, { runtime: "python", access_role: "trusted_evaluator" });
  const judge = plugin("judge", { score }, { runtime: "python", ...EVALUATOR });
  const kernel = await open({ plugins: [maker, judge].map((path) => ({ path, trust: true })) });
  const report = await kernel.run(join(dir, "contract.yaml"));
  const total = (rows) => selectRows(Array(10).keys(), rows, 0.3).selected.reduce((sum, id) => sum + id);
  expect(report).toMatchObject({ status: "succeeded", metrics: { total: total("held_back") } });
  expect(report.steps[1]).toMatchObject({
    metrics: { total: total("feedback") },
    observations: { rows: 7, rows_held_back: 3 },
  });
});

test("select gives the same rows, counts and refusals as in TypeScript", () => {
  const numbers = fc.oneof(fc.nat(50), fc.maxSafeInteger(), fc.double({ noNaN: true, noDefaultInfinity: true }));
  const id = fc.oneof(fc.string({ unit: "binary" }), fc.constant("\ud800"), numbers, fc.constantFrom(1e-7, 1e-5, 1e21));
  const split = fc.record({
    ids: fc.array(id, { maxLength: 100, size: "max" }),
    rows: fc.constantFrom("feedback", "held_back", "all"),
    holdout: fc.nat(99).map((share) => share / 100),
    marked: fc.option(fc.nat(9), { freq: 2 }),
  });
  const hundred = { ids: [...Array(100).keys()], rows: "held_back", holdout: 0.29, marked: null };
  const input = JSON.stringify([hundred, ...fc.sample(split, { seed: 19, numRuns: 300 })]);
  const script = `
import json, sys
from glovebox import EvaluationContext
def answer(case):
    evaluation = EvaluationContext(None, dict(case, id="", capability="", inputs={}, targets={}))
    try:
        selected = evaluation.select(case["ids"], None if case["marked"] is None else case["ids"][:case["marked"]])
        return {"selected": selected, "counts": evaluation._counts}
    except ValueError as error:
        return str(error)
print(json.dumps([answer(case) for case in json.load(sys.stdin)]))`;
  const expected = JSON.parse(input).map(({ ids, rows, holdout, marked }) => {
    try {
      return selectRows(ids, rows, holdout, marked === null ? undefined : ids.slice(0, marked));
    } catch (error) {
      return error.message;
    }
  });
  const cwd = join(ROOT, "sandbox", "python");
  expect(JSON.parse(execFileSync("python3", ["-B", "-c", script], { cwd, input, encoding: "utf8" }))).toEqual(expected);
});
