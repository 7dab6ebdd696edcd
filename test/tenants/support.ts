import { pluginFiles } from "../support/kernel.ts";

export const ID = "acme.notes";
export const FILES = ["file_read", "file_write"];

/** Answers with its `mark`, how many calls this instance has had, and its notes and artifacts. */
export function notebook(mark, { version = "1.0.0", ...more } = {}) {
  const handlers = {
    "notes.who": `return { observations: { mark: "${mark}", calls: ++calls } };`,
    "notes.write": { body: "await ctx.files.write(inputs.note, inputs.note);", input_schema: { note: "string" } },
    "notes.list": "return { observations: { notes: (await ctx.files.list()).map(({ name }) => name).sort() } };",
    "notes.wait": "ctx.progress(0); await new Promise((resolve) => setTimeout(resolve, 1e6));",
  };
  return { files: pluginFiles(ID, handlers, { version, permissions: FILES, top: "let calls = 0;", ...more }) };
}

export async function install(caller, source, grants = []) {
  const { id } = await caller.plugins.install(source);
  await caller.plugins.enable(id);
  for (const permission of grants) await caller.plugins.grant(id, permission);
}

/** A tenant whose notebook serves, with its files granted. */
export async function customer(kernel, id, mark = id) {
  await kernel.tenants.set(id, { mayGrant: FILES });
  await install(kernel.tenant(id), notebook(mark), FILES);
  return kernel.tenant(id);
}

/** The call's observations, or else its error's code. */
export async function said(caller, capability, inputs = {}, options = {}) {
  const { observations, error } = await caller.call(capability, inputs, options);
  return error?.code ?? observations;
}
