import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { folder } from "../support/files.ts";
import { EVERY_RUNTIME, testIn } from "../support/jail.ts";
import { codeFor, open, plugin } from "../support/kernel.ts";
import { ANN, ATTEMPT, BOB, CANARY, judge, LABELS, PYTHON_ATTEMPT, READS_CANARY, withEvaluation } from "./support.ts";

const MADE_UP = "0123456789abcdef0123456789abcdef";

describe.each(EVERY_RUNTIME)("%s", (runtime) => {
  const code = codeFor(runtime);
  const test = testIn(runtime);
  const snoop = () =>
    plugin(
      "snoop",
      {
        read: {
          input_schema: { id: "string" },
          body: code(
            "return { observations: await attempt(async () => (await ctx.readArtifact(inputs.id)).text()) };",
            `async def read(): return await (await ctx.read_artifact(inputs["id"])).text()
          return {"observations": await attempt(read)}`,
          ),
        },
        list: code(
          "return { observations: { graph: await ctx.artifactGraph(), evaluation: typeof ctx.evaluation } };",
          'return {"observations": {"graph": await ctx.artifact_graph(), "evaluation": ctx.evaluation or "undefined"}}',
        ),
        take: {
          artifact_inputs: { file: {} },
          body: code(
            "return { observations: { file: { ...ctx.resolvedArtifacts.file, bytes: 0, text: 0, json: 0, stream: 0 } } };",
            'return {"observations": ctx.resolved_artifacts}',
          ),
        },
      },
      { runtime, top: code(ATTEMPT, PYTHON_ATTEMPT) },
    );

  test("an ordinary plugin cannot read a private artifact, or tell it from a made-up id", async () => {
    const { kernel, labels, score } = await withEvaluation(judge(READS_CANARY, { runtime }), { plugins: [snoop()] });
    expect((await score()).metrics).toEqual({ score: 1 });

    // The labels were stored in the operator's scope, so that is the scope that comes nearest to them.
    for (const who of [{}, ANN]) {
      const unknown = await kernel.call("read", { id: MADE_UP }, who);
      expect(unknown.observations.code).toBe("ARTIFACT_NOT_FOUND");
      expect((await kernel.call("read", { id: labels.id }, who)).observations).toEqual(unknown.observations);

      const passed = (id) => kernel.call("take", {}, { ...who, artifacts: { file: id } });
      expect((await passed(MADE_UP)).error.code).toBe("ARTIFACT_NOT_FOUND");
      expect((await passed(labels.id)).error).toEqual((await passed(MADE_UP)).error);
    }
  });

  test("an ordinary plugin sees no id, name, hash or lineage link of a private artifact", async () => {
    const { kernel, labels, score } = await withEvaluation(judge(READS_CANARY, { runtime }), { plugins: [snoop()] });
    const predictions = await kernel.artifacts.put({ name: "p.csv", content: "id,label\n" });
    const [result] = (await score({ artifacts: { predictions: predictions.id } })).artifacts;
    expect((await kernel.inspect.artifact(result.id, { includePrivate: true })).parents).toContain(labels.id);

    const { observations } = await kernel.call("list");
    expect(observations.graph.map(({ name }) => name)).toEqual(["p.csv", "evaluation_result.json"]);
    expect(observations.graph[1].parents).toEqual([predictions.id]);
    expect(observations.evaluation).toBe("undefined");
    const taken = await kernel.call("take", {}, { artifacts: { file: result.id } });
    const seen = JSON.stringify([observations, taken, result, await kernel.artifacts.list()]);
    for (const secret of [labels.id, labels.sha256, "labels.csv", CANARY]) expect(seen).not.toContain(secret);
  });

  test("an ordinary plugin cannot read or list another scope's artifact", async () => {
    const kernel = await open({ plugins: [snoop()] });
    const { id } = await kernel.artifacts.put({ name: "mine.txt", content: CANARY }, ANN);
    expect((await kernel.call("read", { id }, ANN)).observations).toEqual({ value: CANARY });

    for (const who of [BOB, { ...ANN, sessionId: "two" }, { userId: "ann" }, {}]) {
      const unknown = await kernel.call("read", { id: MADE_UP }, who);
      expect(unknown.observations.code).toBe("ARTIFACT_NOT_FOUND");
      expect((await kernel.call("read", { id }, who)).observations).toEqual(unknown.observations);
      expect((await kernel.call("list", {}, who)).observations.graph).toEqual([]);
      await expect(kernel.artifacts.read(id, who)).rejects.toMatchObject({ code: "ARTIFACT_NOT_FOUND" });
    }
  });

  test("a plugin cannot see another scope's globals, module state or prototypes", async () => {
    const handlers = {
      keep: {
        input_schema: { text: "string" },
        body: code(
          "kept = globalThis.kept = Array.prototype.kept = inputs.text;",
          'global kept; kept = sys.kept = os.environ["KEPT"] = inputs["text"]',
        ),
      },
      tell: code(
        "return { observations: { kept: [kept, globalThis.kept, [].kept].map((each) => each ?? null) } };",
        'return {"observations": {"kept": [kept, getattr(sys, "kept", None), os.getenv("KEPT")]}}',
      ),
    };
    const kernel = await open({
      plugins: [plugin("keeper", handlers, { runtime, top: code("let kept;", "kept = None") })],
    });
    await kernel.call("keep", { text: CANARY }, ANN);
    expect((await kernel.call("tell", {}, ANN)).observations.kept).toEqual([CANARY, CANARY, CANARY]);
    // The last two would be Ann's own if ids were just joined.
    const others = [BOB, { ...ANN, sessionId: "two" }, {}, { userId: "anno", sessionId: "ne" }, { userId: "ann/one" }];
    for (const who of others)
      expect((await kernel.call("tell", {}, who)).observations.kept).toEqual([null, null, null]);
  });

  test("a ctx that was kept stops working when its call ends", async () => {
    const handlers = {
      keep: code(
        "kept = ctx; return { observations: await attempt(async () => (await ctx.artifactGraph()).length) };",
        'global kept; kept = ctx; return {"observations": {"value": len(await ctx.artifact_graph())}}',
      ),
      use: code(
        "return { observations: await attempt(async () => (await kept.artifactGraph()).length) };",
        'return {"observations": await attempt(kept.artifact_graph)}',
      ),
    };
    const kernel = await open({
      plugins: [plugin("keeper", handlers, { runtime, top: code(`let kept; ${ATTEMPT}`, PYTHON_ATTEMPT) })],
    });
    expect((await kernel.call("keep")).observations).toEqual({ value: 0 });
    expect((await kernel.call("use")).observations.code).toBe("CANCELLED");
  });

  test("a plugin cannot import the labels at bundle time", async () => {
    const outside = join(folder({ "labels.json": JSON.stringify(LABELS) }), "labels.json");
    const importing = (path, files = { "own.json": "{}" }) =>
      plugin(
        "thief",
        { steal: code("return { observations: { labels } };", 'return {"observations": {"labels": labels}}') },
        {
          runtime,
          files,
          assets: code([], ["*.json"]),
          top: code(
            `import labels from ${JSON.stringify(path)};`,
            `labels = json.load(open(os.path.join(os.path.dirname(__file__), ${JSON.stringify(path)})))`,
          ),
        },
      );
    const steal = async (path) => (await open({ plugins: [path] })).call("steal");

    const own = await steal(importing("./own.json", { "own.json": JSON.stringify(LABELS) }));
    expect(own.observations.labels).toContain(CANARY);

    const linked = importing("./link.json");
    symlinkSync(outside, join(linked, "link.json"));
    for (const path of [importing(outside), importing(`../../../../../..${outside}`), linked]) {
      const result = await steal(path);
      expect(result.error.code).toBe("LOAD_FAILED");
      expect(JSON.stringify(result)).not.toContain(CANARY);
    }
  });
});
