import { isUtf8 } from "node:buffer";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Command, InvalidArgumentError } from "commander";
import { GloveboxError } from "../../src/errors.ts";
import { parseJson } from "../../src/formats/json.ts";
import { isObject } from "../../src/values/json.ts";
import type { Grant, Kernel, PluginEntry, Who, WithheldType } from "../kernel/index.ts";
import { readUserFile } from "../store/files.ts";

export interface PluginFlags {
  plugin?: string[];
  grant?: string[];
  trust?: string[];
  unjailed?: string[];
  secret?: string[];
  python?: string;
}

export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** `withKernel` passes it on. */
export function withPythonFlag(command: Command): Command {
  return command.option("--python <path>", "an interpreter, virtualenv or conda environment, for Python code");
}

/** The flags that load plugins and give authority, for one command. */
export function withPluginFlags(command: Command): Command {
  return withPythonFlag(command)
    .option("--plugin <dir|zip>", "load a plugin, or a folder of plugins", repeatable)
    .option("--grant <id=permission[=target]>", "grant a permission that the plugin declares", repeatable)
    .option("--trust <id>", "let an evaluator see private data", repeatable)
    .option("--unjailed <id>", "let a plugin run with no jail", repeatable)
    .option("--secret <id=name=env_var>", "set a secret from an environment variable", repeatable);
}

/** For what works on a scratch kernel, or on the operator's alone. */
export function refuseTenant(command: Command, what = command.name()): void {
  if (command.optsWithGlobals().tenant === undefined) return;
  throw new GloveboxError("INVALID_INPUT", `${what} cannot act as a tenant. Leave --tenant out.`);
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText("after", `\nExamples:\n${examples.map((line) => `  glovebox ${line}`).join("\n")}`);
}

/** Splits `a=b=c` into at least `least` parts. The last of `most` keeps any further `=`. */
export function splitFlag(flag: string, form: string, value: string, least: number, most = least): string[] {
  const parts = value.split("=");
  const kept = [...parts.slice(0, most - 1), ...(parts.length >= most ? [parts.slice(most - 1).join("=")] : [])];
  if (kept.length >= least && !kept.includes("")) return kept;
  throw new GloveboxError("INVALID_INPUT", `${flag} takes ${form}.`);
}

export function pluginEntries({
  plugin = [],
  grant = [],
  trust = [],
  unjailed = [],
  secret = [],
}: PluginFlags): PluginEntry[] {
  return [
    ...plugin,
    ...trust.map((id) => ({ id, trust: true })),
    ...unjailed.map((id) => ({ id, unjailed: true })),
    ...grant.map((value) => {
      const [id = "", permission, target] = splitFlag("--grant", "ID=PERMISSION[=TARGET]", value, 2, 3);
      return { id, grants: [{ permission, ...(target && { targets: [target] }) } as Grant] };
    }),
    ...secret.map((value) => {
      const [id = "", name = "", variable = ""] = splitFlag("--secret", "ID=NAME=ENV_VAR", value, 3);
      const text = process.env[variable];
      if (text) return { id, secrets: { [name]: text } };
      // Not quoted, in case the secret itself was typed in place of a variable's name.
      throw new GloveboxError("INVALID_INPUT", `The environment variable given for the secret ${name} is not set.`);
    }),
  ];
}

export interface ToolFlags extends PluginFlags {
  include?: WithheldType[];
}

/** The flags that decide what a model is offered. */
export function withToolFlags(command: Command): Command {
  const help = "also offer plugins of this type: evaluator, executor or reasoner";
  return withPluginFlags(command.option("--include <type>", help, repeatable));
}

export function wholeNumber(most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 0 to ${most}.`);
  };
}

/** Splits `--artifact` flags into names and files. */
export function artifactFiles(flags: string[] = []): string[][] {
  return flags.map((value) => splitFlag("--artifact", "NAME=FILE", value, 2));
}

/** Gives name → id. */
export async function storeFiles(
  artifacts: Kernel["artifacts"],
  files: string[][],
  who?: Who,
): Promise<Record<string, string>> {
  const ids: [string, string][] = [];
  for (const [name = "", file = ""] of files) {
    ids.push([name, (await artifacts.put({ name: basename(file), content: readUserFile(file) }, who)).id]);
  }
  return Object.fromEntries(ids);
}

/** The value of `--input`: JSON, or `@FILE`. */
export async function readInputFlag(value = "{}", flag = "--input"): Promise<Record<string, unknown>> {
  const file = value.startsWith("@") ? value.slice(1) : undefined;
  const bytes = file === undefined ? undefined : await buffer(readUserFile(file));
  if (bytes && !isUtf8(bytes))
    throw new GloveboxError("INVALID_INPUT", `${file} is not JSON in UTF-8. Save it as UTF-8.`);
  const inputs = parseJson(bytes ? new TextDecoder().decode(bytes) : value, file ?? flag);
  if (isObject(inputs)) return inputs;
  throw new GloveboxError("INVALID_INPUT", `${file ?? flag} must hold a JSON object, such as {"column":"mass"}.`);
}
