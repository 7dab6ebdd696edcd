import { expect, test } from "vitest";
import { sandboxed } from "../../host/testing/index.ts";
import { open, plugin } from "../support/kernel.ts";

const NOBODY = { userId: undefined };
const REFUSED = { code: "INVALID_INPUT", message: expect.stringContaining("userId is undefined") };
const path = () =>
  plugin("acme.who", { who: "return { observations: { user: ctx.userId } };" }, { permissions: ["file_read"] });

test("an undefined user with no session is refused wherever a scope is taken, and no key is the operator", async () => {
  const kernel = await open({ plugins: [path()] });
  const { artifacts, plugins } = kernel;
  const { id } = await artifacts.put({ name: "own.txt", content: "the operator's" });
  const handle = await plugins.load(path());
  for (const who of [NOBODY, { ...NOBODY, sessionId: undefined }]) {
    for (const calling of [kernel.call("who", {}, who), kernel.callTool("who", {}, who), handle.call("who", {}, who)]) {
      expect((await calling).error).toMatchObject(REFUSED);
    }
    for (const act of [
      () => artifacts.put({ name: "a", content: "" }, who),
      () => artifacts.get(id, who),
      () => artifacts.list(who),
      () => artifacts.read(id, who),
      () => artifacts.stream(id, who).next(),
      () => kernel.select("who", who),
      () => plugins.grant("acme.who", "file_read", undefined, who),
      () => plugins.revoke("acme.who", "file_read", who),
      () => plugins.load(path(), { grants: [{ permission: "file_read", ...who }] }),
    ]) {
      await expect(act()).rejects.toMatchObject(REFUSED);
    }
  }
  expect(await artifacts.list({})).toMatchObject([{ id }]);
  for (const who of [{}, { ...NOBODY, sessionId: "anonymous" }]) {
    expect((await kernel.call("who", {}, who)).observations).toEqual({ user: "" });
  }
});

test("the testing kit refuses an undefined user too, and takes files with no user", async () => {
  const subject = await sandboxed(
    plugin("acme.who", { read: { body: "return {};", artifact_inputs: { table: { required: true } } } }),
  );
  try {
    expect((await subject.call("read", {}, NOBODY)).error).toMatchObject(REFUSED);
    expect((await subject.call("read", {}, { artifacts: { table: "a,b" } })).error).toBeUndefined();
  } finally {
    await subject.close();
  }
});
