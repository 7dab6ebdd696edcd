import { expect, test } from "vitest";
import { open } from "../support/kernel.ts";
import { ID, install, notebook } from "./support.ts";

test("the command that enables or grants names the tenant, unless the plugin is the operator's", async () => {
  const kernel = await open();
  const hint = async (caller) => (await caller.call("notes.list", {})).error.message.split("with: ")[1];
  const red = kernel.tenant("red co");
  await red.plugins.install(notebook("red"));
  expect(await hint(red)).toBe(`glovebox plugins enable ${ID} --tenant 'red co'`);
  await red.plugins.enable(ID);
  expect(await hint(red)).toBe(`glovebox plugins grant ${ID} file_read --tenant 'red co'`);

  await install(kernel, notebook("lent"));
  await kernel.tenants.set("blue", { plugins: [ID] });
  for (const caller of [kernel, kernel.tenant("blue")]) {
    expect(await hint(caller)).toBe(`glovebox plugins grant ${ID} file_read`);
  }
});
