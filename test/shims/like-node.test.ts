import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Kernel } from "../../host/kernel/index.ts";
import { folder, ROOT } from "../support/files.ts";
import { plugin } from "../support/kernel.ts";
import { inPlainNode, observed } from "./support.ts";

const CASES = join(ROOT, "test/shims/cases");

const inNode = await inPlainNode(
  join(CASES, "index.js"),
  `(async () => {
    const values = {};
    for (const [claim, run] of Object.entries(main)) values[claim] = await run();
    return values;
  })()`,
);

let kernel: Kernel;
beforeAll(async () => {
  const files = Object.fromEntries(
    readdirSync(CASES).map((file) => [`cases/${file}`, readFileSync(join(CASES, file))]),
  );
  const body = "return { observations: { json: JSON.stringify(await cases[inputs.claim]()) } };";
  const dir = plugin(
    "cases",
    { "cases.run": { body, input_schema: { claim: { type: "string" } } } },
    { top: 'import cases from "./cases/index.js";', files },
  );
  kernel = await Kernel.open({ dataDir: join(folder(), "data"), plugins: [dir] });
});
afterAll(() => kernel.close());

for (const [claim, value] of Object.entries(inNode)) {
  test(`in an isolate as in Node, ${claim}`, async () => {
    // A scope of its own, so that no case leans on a shim that another has loaded.
    const { json } = await observed(kernel.call("cases.run", { claim }, { userId: "tests", sessionId: claim }));
    expect(JSON.parse(json)).toEqual(value);
  });
}
