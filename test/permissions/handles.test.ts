import { describe, expect, test, vi } from "vitest";
import { handlesOf } from "../../host/calls/options.ts";
import { create } from "../../host/services/application.ts";
import { EVERY_RUNTIME } from "../support/jail.ts";
import { codeFor, EVALUATOR, open, plugin } from "../support/kernel.ts";
import { testIn } from "../support/permissions.ts";

class Memory {
  password = "canary";
  notes = new Map();
  set = (key, value) => void this.notes.set(key, value);
  get = (key, fallback = "none") => this.notes.get(key) ?? fallback;
  wipe() {
    this.notes.clear();
  }
}

describe.each(EVERY_RUNTIME)("the caller's handles in the %s runtime", (runtime) => {
  const code = codeFor(runtime);
  const load = (...bodies) => open({ plugins: [plugin("acme.handles", { run: code(...bodies) }, { runtime })] });

  testIn(runtime)("offer own functions only, with data only", async () => {
    const kernel = await load(
      `await ctx.memory.set("k", { n: [1] });
      const refused = await ctx.memory.set("f", () => 1).catch((error) => error.code);
      const got = [await ctx.memory.get("k"), await ctx.memory.get("f", undefined), await ctx.router.name()];
      return { observations: { got, refused, names: Object.keys(ctx.memory), cache: typeof ctx.cache } };`,
      `await ctx.memory.set("k", {"n": [1]})
      try: await ctx.memory.set("f", lambda: 1)
      except GloveboxError as error: refused = error.code
      got = [await ctx.memory.get("k"), await ctx.memory.get("f"), await ctx.router.name()]
      return {"observations": {"got": got, "refused": refused, "names": list(vars(ctx.memory)), "cache": ctx.cache or "undefined"}}`,
    );
    const router = {
      label: "main",
      name() {
        return this.label;
      },
    };
    const { observations } = await kernel.call("run", {}, { memory: new Memory(), router });
    const got = [{ n: [1] }, "none", "main"];
    expect(observations).toEqual({ got, refused: "INVALID_INPUT", names: ["set", "get"], cache: "undefined" });
  });

  testIn(runtime)("work for their own call only", async () => {
    const kernel = await load(
      "globalThis.kept ??= ctx.cache; await kept.get();",
      'await globals().setdefault("kept", ctx.cache).get()',
    );
    const cache = { get: vi.fn() };
    expect((await kernel.call("run", {}, { cache })).success).toBe(true);
    expect((await kernel.call("run", {}, { cache })).error.message).toContain("This call has ended");
    expect(cache.get).toHaveBeenCalledTimes(1);
  });
});

test.each(["wipe", "password", "constructor", "__proto__", "toString", "lazy"])(
  "the kernel itself refuses %s",
  async (name) => {
    const memory = Object.defineProperty(new Memory(), "lazy", { get: () => expect.fail("A getter ran.") });
    const call = { plugin: { authority: { markOn() {} } }, caller: { handles: handlesOf({ memory }) } };
    const service = new Map(create({}).services).get("handle.call");
    await expect(service.serve(call, { handle: "memory", name, args: [] }, null)).rejects.toThrow("passed no memory");
  },
);

test("an evaluation gets no handles", async () => {
  const path = plugin("acme.judge", { judge: 'console.log("memory is", typeof ctx.memory);' }, EVALUATOR);
  const kernel = await open({ plugins: [{ path, trust: true }] });
  await kernel.evaluations.create({ id: "e", evaluator: "judge", targets: { labels: { name: "l", content: "1" } } });
  await kernel.call("judge", { evaluation_id: "e" }, { memory: new Memory() });
  expect((await kernel.inspect.attempts())[0].detail).toContain("memory is undefined");
});
