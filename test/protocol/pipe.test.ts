// A worker plugin can write to its process's pipe, so these go through a real process and the whole kernel.
import { expect } from "vitest";
import { RETURNED } from "../../src/protocol/messages.ts";
import { failure, instanceOf, subject } from "../containment/support.ts";
import { jailTest } from "../support/jail.ts";
import { frame, framed } from "./peer.ts";

const raw = {
  input_schema: { hex: "string" },
  // The request's round trip sends all that the process had still to say.
  body: `await ctx.artifactGraph();
    const bytes = Buffer.from(inputs.hex, "hex");
    for (let at = 0; at < bytes.length; ) at += (await import("node:fs")).writeSync(4, bytes, at);
    await never();`,
};

jailTest("a real process that breaks the protocol is killed, and no other is", async () => {
  const { call } = await subject("worker", { raw });
  const ann = await instanceOf(call("ping", { userId: "ann" }));
  for (const bytes of [framed([], 2 ** 31), frame([RETURNED, 99, "{}"]), Buffer.from("hello\n")]) {
    const result = await call("raw", { userId: "eve" }, { hex: bytes.toString("hex") });
    expect(result).toMatchObject(failure("CRASHED", /broke the protocol/));
  }
  expect(await instanceOf(call("ping", { userId: "ann" }))).toBe(ann);
});

jailTest("a result that has bypassed the plugin's own checks still meets the kernel's", async () => {
  const { kernel, call } = await subject("worker", { raw });
  const results = [
    ["LIMIT_EXCEEDED", `{"observations":{"a":${"[".repeat(100_000)}${"]".repeat(100_000)}}}`],
    ["INVALID_RESULT", "{"],
    ["INVALID_RESULT", '{"artifacts":[{"name":"a"}]}'],
    ["INVALID_RESULT", '{"artifacts":[{"name":"a","sha256":"0","id":"mine"}]}'],
  ];
  for (const [index, [code, text]] of results.entries()) {
    const who = { userId: `u${index}` };
    expect(await call("raw", who, { hex: frame([RETURNED, 1, text]).toString("hex") })).toMatchObject(failure(code));
    expect(await kernel.artifacts.list(who)).toEqual([]);
  }
});
