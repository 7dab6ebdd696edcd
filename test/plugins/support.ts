import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { pluginFiles } from "../support/kernel.ts";

export const ID = "acme.echo";

/** A release whose one capability says which version answered. */
export function release(version, more = {}, body = "") {
  const handlers = { "echo.say": `${body}\nreturn { observations: { version: "${version}" } };` };
  return { files: pluginFiles(ID, handlers, { version, ...more }) };
}

export async function serve(kernel, source, options = {}) {
  const { id } = await kernel.plugins.install(source);
  return kernel.plugins.enable(id, options);
}

/** The version that answers, or else the error's code. */
export async function answer(kernel, options = {}) {
  const { observations, error } = await kernel.call("echo.say", {}, options);
  return error?.code ?? observations.version;
}

export const refusal = (code, text) => ({ code, message: expect.stringMatching(text) });

/** Every file in the data folder that could hold a package. An open store also keeps an empty lock there. */
export function storedFiles({ dataDir }) {
  return ["content", "bundles", "tmp"]
    .filter((name) => existsSync(join(dataDir, name)))
    .flatMap((name) => readdirSync(join(dataDir, name), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile() && !entry.name.endsWith(".lock"))
    .map(({ name }) => name)
    .sort();
}

export function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const FILES = ["file_read", "file_write"];
export const BROKEN = { methods: "start() { throw new Error('broken'); }" };

/** A release that keeps each note as a file in its workspace. */
export function notebook(version, more = {}) {
  const handlers = {
    "notes.write": { body: 'await ctx.files.write(inputs.note, "");', input_schema: { note: "string" } },
    "notes.list": "return { observations: { files: await ctx.files.list() } };",
  };
  return { files: pluginFiles(ID, handlers, { version, permissions: FILES, ...more }) };
}

/** The notes that the serving version can see, or else the error's code. */
export async function notesOf(kernel) {
  const { observations, error } = await kernel.call("notes.list");
  return error?.code ?? observations.files.map(({ name }) => name).sort();
}
