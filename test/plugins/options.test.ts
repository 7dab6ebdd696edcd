import { expect, test } from "vitest";
import { open } from "../support/kernel.ts";
import { ID, refusal, release } from "./support.ts";

test("an unknown option is refused by name, also by methods that take none", async () => {
  const kernel = await open({ engine: false });
  const source = release("1.0.0");
  const methods = {
    plugins: {
      ...{ load: [source], install: [source], enable: [ID], disable: [ID], rollback: [ID], remove: [ID], list: [] },
      ...{ show: [ID], grant: [ID, "llm_call", undefined], revoke: [ID, "llm_call"], trust: [ID], unjail: [ID] },
      ...{ supply: [ID, "name", "file"], pack: ["folder"], discard: [ID] },
    },
    secrets: { set: [ID, "name", "value"], list: [ID], remove: [ID, "name"] },
    runs: { list: [], page: [], show: ["r"], overview: ["r"], steps: ["r"], pause: ["r"], cancel: ["r"] },
    artifacts: { put: [], get: ["a"], list: [], read: ["a"] },
    inspect: {
      ...{ artifacts: [], artifact: ["a"], read: ["a"], lineage: ["a"], step: ["r", "s"], package: [source] },
      ...{ authority: [ID], plan: [ID], walls: [], events: [], attempts: [] },
    },
  };
  for (const [part, calls] of Object.entries(methods)) {
    for (const [name, args] of Object.entries(calls)) {
      const calling = kernel[part][name](...args, { anything: 1 });
      await expect(calling, `${part}.${name}`).rejects.toMatchObject(refusal("INVALID_INPUT", /anything/));
    }
  }
});

test.each([
  { llm: "sk-secret" },
  { llm: { provider: "sk-secret", model: "m", inputUsdPerMillion: "sk-secret" } },
  { plugins: [{ id: ID, secrets: "sk-secret" }] },
])("a secret in the wrong place is not quoted: %j", async (options) => {
  const error = await open({ engine: false, ...options }).catch((caught) => caught);
  expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.not.stringContaining("sk-secret") });
});
