import { asksForTrust } from "../../src/formats/compatibility.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import type { PermissionType } from "../../src/metadata/enums.ts";
import { runtimeOf } from "../runtimes/index.ts";

/** One thing that a plugin asks the operator for. */
export interface PluginRequest {
  kind: "permission" | "secret" | "trust" | "resource" | "worker";
  /** Of the permission, the secret or the resource. Otherwise the kind again. */
  name: string;
  /** Completes "It asks to …". */
  text: string;
}

const named = (names: string[]): string => names.join(", ") || "none named";

const PERMISSION_WORDS: Record<PermissionType, (manifest: Manifest) => string> = {
  file_read: () => "read files in its workspace, and in folders that you name",
  file_write: () => "write files in its workspace, and in folders that you name",
  network_access: ({ network }) => `exchange data with these hosts: ${named(network)}`,
  system_call: ({ programs }) => `run these programs: ${named(programs)}`,
  database_access: () => "keep a database for each user",
  vector_store: () => "keep a vector index for each user",
  user_data_access: ({ api }) => `call these functions of your application: ${named(api)}`,
  llm_call: () => "use your language model, at your cost",
  plugin_call: ({ calls = [] }) => `call these capabilities, which act with their own grants: ${named(calls)}`,
};

/** All that a manifest asks for, in Glovebox's words and not its author's. */
export function requestsOf(manifest: Manifest): PluginRequest[] {
  const requests: PluginRequest[] = [];
  const ask = (kind: PluginRequest["kind"], name: string, text: string) => requests.push({ kind, name, text });
  // A wrapped server asks for nothing: what it gets is the operator's own idea.
  for (const name of manifest.server ? [] : manifest.permissions)
    ask("permission", name, PERMISSION_WORDS[name](manifest));
  for (const [name, { hosts, header }] of Object.entries(manifest.secrets)) {
    const where = header ? `in the header ${header}` : "in place of its placeholder";
    ask("secret", name, `have the secret ${name} sent to ${named(hosts)}, ${where}`);
  }
  if (asksForTrust(manifest)) ask("trust", "trust", "see private data, and have its scores believed");
  for (const [name, { sha256 }] of Object.entries(manifest.resources)) {
    ask("resource", name, `read a file that you supply, with the SHA-256 ${sha256}`);
  }
  const { needsJail } = runtimeOf(manifest);
  if (needsJail) ask("worker", manifest.runtime, needsJail.request);
  return requests;
}
