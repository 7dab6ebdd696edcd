import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open, pluginFiles } from "../support/kernel.ts";
import { ID, serve } from "./support.ts";

const HANDLERS = {
  "notes.write": { body: 'await ctx.files.write("note.txt", inputs.note);', input_schema: { note: "string" } },
  "notes.read": 'return { observations: { note: await ctx.files.readText("note.txt") } };',
};
const permissions = ["file_read", "file_write"];

test("stored data passes to an update only with keepAuthority, and remove erases it", async () => {
  const kernel = await open();
  const { plugins, dataDir } = kernel;
  const update = async (version, options = {}) => {
    await serve(kernel, { files: pluginFiles(ID, HANDLERS, { version, permissions }) }, options);
    for (const permission of permissions) await plugins.grant(ID, permission);
  };
  const read = async () => {
    const { observations, error } = await kernel.call("notes.read");
    return error?.code ?? observations.note;
  };
  const copies = () =>
    readdirSync(dataDir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && !entry.name.startsWith("store.db") && !entry.name.endsWith(".lock"))
      .filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes("CANARY-NOTE")).length;

  await update("1.0.0");
  await kernel.call("notes.write", { note: "CANARY-NOTE" });
  await update("1.1.0");
  expect(await read()).toBe("NOT_FOUND");
  await kernel.call("notes.write", { note: "CANARY-NOTE" });
  await plugins.rollback(ID);
  await update("1.2.0", { keepAuthority: true });
  expect(await read()).toBe("CANARY-NOTE");
  await update("1.1.0", { keepAuthority: true });
  expect(copies()).toBe(2);
  await plugins.remove(ID);
  expect(copies()).toBe(0);
});
