import { expect, test } from "vitest";
import { open, pluginFiles } from "../support/kernel.ts";
import { answer, ID, refusal, release, serve, storedFiles } from "./support.ts";

test("a plugin waits for enable, and can be disabled, updated, rolled back and removed", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  expect(await plugins.install(release("1.0.0"))).toMatchObject({ id: ID, needsEnable: true, update: null });
  expect(await answer(kernel)).toBe("UNAVAILABLE");
  await plugins.enable(ID);
  expect(await answer(kernel)).toBe("1.0.0");
  await expect(plugins.rollback(ID)).rejects.toMatchObject(refusal("NOT_FOUND", /no earlier version/));
  await plugins.disable(ID);
  expect(await answer(kernel)).toBe("UNAVAILABLE");
  await plugins.enable(ID);

  await plugins.install(release("1.1.0"));
  expect(await answer(kernel)).toBe("1.0.0");
  expect(await plugins.enable(ID)).toMatchObject({ version: "1.1.0", replaced: "1.0.0", keptAuthority: false });
  expect(await answer(kernel)).toBe("1.1.0");
  await plugins.rollback(ID);
  expect(await answer(kernel)).toBe("1.0.0");
  expect(await plugins.remove(ID)).toEqual({ id: ID, versions: ["1.0.0", "1.1.0"] });
  expect(await answer(kernel)).toBe("NOT_FOUND");
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});

test("the same version with other content, or a break with no major version, is refused and leaves nothing", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  await serve(kernel, release("1.0.0"));
  const before = [storedFiles(kernel), await plugins.show(ID)];
  const renamed = (version) => ({ files: pluginFiles(ID, { "echo.shout": "" }, { version }) });
  await expect(plugins.install(release("1.0.0", {}, "1;"))).rejects.toMatchObject(refusal("CONFLICT", /other content/));
  await expect(plugins.install(renamed("1.1.0"))).rejects.toMatchObject(
    refusal("INVALID_PACKAGE", /echo\.say was removed.*2\.0\.0/s),
  );
  expect([storedFiles(kernel), await plugins.show(ID)]).toEqual(before);
  expect(await plugins.install(release("1.0.0"))).toMatchObject({ needsEnable: false });
  const { update } = await plugins.install(renamed("2.0.0"));
  expect(update.capabilities).toEqual({ added: ["echo.shout"], removed: ["echo.say"], changed: [] });
});

test("a version that fails to load leaves the old one serving", async () => {
  const kernel = await open();
  await serve(kernel, release("1.0.0"));
  await expect(
    serve(kernel, release("1.0.1", { methods: "start() { throw new Error('no model'); }" })),
  ).rejects.toMatchObject(refusal("LOAD_FAILED", /1\.0\.0 goes on serving.*no model/s));
  expect(await answer(kernel)).toBe("1.0.0");
  expect(await kernel.plugins.show(ID)).toMatchObject({
    status: "enabled",
    pending: { failure: expect.stringContaining("no model") },
  });
});
