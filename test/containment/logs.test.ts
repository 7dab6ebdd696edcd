// Whose a line is, when the calls of one instance wake each other.
import { expect, test } from "vitest";
import { inBothRuntimes, PATIENTLY, subject } from "./support.ts";

const top = "let open, waiting = 0; const gate = new Promise((resolve) => (open = resolve));";
const ONE_PROCESS = { top, kernel: { limits: { processesPerPlugin: 1 } } };
const linesOf = ({ logs }) => logs.map(({ message }) => message.split("\n")[0]);

/** Fifty calls wait at the gate, which the last of them opens, and then each does this. */
async function crowd(after: string) {
  const body = `if (++waiting === 50) open(); await gate; ${after}`;
  const { call, logs } = await subject("isolate", { body }, ONE_PROCESS);
  const results = await Promise.all(Array.from({ length: 50 }, (_, n) => call("body", { query: `${n}` })));
  return { lines: results.map(linesOf), logs };
}

test("50 calls that await one promise and then log each get their own lines", async () => {
  const { lines, logs } = await crowd("console.log(ctx.query); await sleep(1).then(() => console.log(ctx.query));");
  expect(logs).toHaveLength(100);
  // The first began alone, so its promises were not followed.
  expect(lines).toEqual(lines.map((_, n) => (n === 0 ? [] : [`${n}`, `${n}`])));
});

test("a line whose call is not known goes to the instance's log, and never to another call", async () => {
  const { lines, logs } = await crowd("await null; console.log(ctx.query); await null; console.log(ctx.query);");
  expect(logs).toHaveLength(100);
  expect(lines.flatMap((own, n) => own.filter((line) => line !== `${n}`))).toEqual([]);
});

test("a rejection in a turn that woke several calls goes to the instance's log", async () => {
  const { lines, logs } = await crowd('if (ctx.query === "7") Promise.reject(new Error("lost"));');
  expect([lines.flat(), logs]).toEqual([[], [expect.stringMatching(/^Uncaught Error: lost/)]]);
});

inBothRuntimes("what an ended call logs or rejects late reaches no other call", async (runtime) => {
  const leave = `(async () => {
      while (!globalThis.isLate) await sleep(5);
      console.log("late");
      throw new Error("late");
    })();`;
  const stay = `ctx.progress(1);
    while ((await ctx.artifactGraph()).length === 0) await sleep(5);
    globalThis.isLate = true;
    console.log("own");
    await never();`;
  const { kernel, call, begin, logs } = await subject(
    runtime,
    { leave, stay },
    { ...ONE_PROCESS, limits: { memory_mb: 32 } },
  );
  const staying = await begin("stay");
  expect(linesOf(await call("leave"))).toEqual([]);
  await kernel.artifacts.put({ name: "go", content: "" });
  await expect.poll(() => logs, PATIENTLY).toEqual(["own", "late", expect.stringMatching(/^Uncaught Error: late/)]);
  staying.cancel();
  expect(linesOf(await staying.result)).toEqual(["own"]);
});
