import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";

const HANDLERS = {
  claim: "return { resourceUsage: { llm_tokens: 500, gpu_seconds: 2 } };",
  names: "return { resourceUsage: Object.fromEntries(Array.from({ length: 101 }, (_, n) => [String(n), 1])) };",
};

test("tokens that a plugin only reports are told apart from the kernel's count, and still spend a budget", async () => {
  const kernel = await open({ plugins: [plugin("acme.claims", HANDLERS)] });
  expect((await kernel.call("claim")).resourceUsage).toEqual({ reported_llm_tokens: 500, gpu_seconds: 2 });
  const dir = folder({ "run.yaml": "name: r\nbudget: { llm_tokens: 400 }\nsteps: [{ id: s, capability: claim }]" });
  expect(await kernel.run(join(dir, "run.yaml"))).toMatchObject({
    error: { code: "BUDGET_EXCEEDED" },
    usage: { llm_tokens: 500, reported_llm_tokens: 500 },
  });
  expect((await kernel.call("names")).error).toMatchObject({
    code: "INVALID_RESULT",
    message: expect.stringContaining("100 names"),
  });
});
