// The reference tables, each made from the code that it describes. A page holds one between two marker comments.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, type Option } from "commander";
import * as z from "zod";
import { withPluginFlags } from "../host/cli/flags.ts";
import { Output } from "../host/cli/output.ts";
import { createProgram } from "../host/cli/program.ts";
import { ROUTES } from "../host/http/dispatch.ts";
import { rolesWith } from "../host/kernel/bearer.ts";
import { PACKAGE_ROOT } from "../host/store/layout.ts";
import { ERROR_CODES } from "../src/errors.ts";
import { exact } from "../src/figures.ts";
import { DEFAULT_LIMITS, formatBytes, NOT_SET } from "../src/limits.ts";

const read = (file: string): string => readFileSync(join(PACKAGE_ROOT, file), "utf8");
const code = (text: string): string => `\`${text}\``;
const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

/** The doc comment above an object's key or a list's string. */
function commentOn(name: string, file: string): string {
  const [, comment] = new RegExp(`/\\*\\*((?:(?!\\*/).)*)\\*/\\s*"?${name}[":]`, "s").exec(read(file)) ?? [];
  if (!comment) throw new Error(`${name} needs a doc comment in ${file}.`);
  return comment.replace(/\n *\*?/g, "").trim();
}

function limits(): string {
  const rows = Object.entries(DEFAULT_LIMITS).map(([name, value]) => [
    code(name),
    value === NOT_SET ? "Not set" : name.endsWith("Bytes") ? formatBytes(value) : exact(value),
    commentOn(name, "src/limits.ts"),
  ]);
  return table(["Limit", "Default", "Bounds"], rows);
}

function errors(): string {
  const rows = ERROR_CODES.map((name) => {
    const [cause = "", fix] = commentOn(name, "src/errors.ts").split(" Fix: ");
    if (!fix) throw new Error(`The comment on ${name} in src/errors.ts needs "Fix: " after the cause.`);
    return [code(name), cause, fix];
  });
  return table(["Code", "Cause", "Fix"], rows);
}

function fieldsOf(shape: z.ZodType | undefined): string[] {
  return Object.keys((shape && z.toJSONSchema(shape, { io: "input", unrepresentable: "any" }).properties) ?? {});
}

function routes(): string {
  const rows = ROUTES.map(({ method, path, right, summary, query, body, reads }) => {
    const address = path.replace(/:(\w+)/g, (_, name: string) => name.toUpperCase());
    const [parameters, keys] = [fieldsOf(query).join("&"), fieldsOf(body ?? reads).join(", ")];
    return [
      code(`${method} ${address}${parameters && `?${parameters}`}`),
      rolesWith(right)[0] ?? "",
      `${summary}${keys && `: ${code(`{${keys}}`)}`}`,
    ];
  });
  return table(["Route", "Least role", "Does, and its JSON body"], rows);
}

const PLUGIN_FLAGS = withPluginFlags(new Command()).options;

function flagTable(options: readonly Option[]): string {
  const rows = options.map(({ flags, description }) => [code(flags), capitalised(description)]);
  return table(["Flag", "Does"], rows);
}

/** A row for the command, or for each of its subcommands. */
function commandRows(command: Command, parents: string[] = []): string[][] {
  const words = [...parents, command.name()];
  if (command.commands.length > 0) return command.commands.flatMap((each) => commandRows(each, words));
  const operands = command.registeredArguments.map((each) => {
    const name = `${each.name().toUpperCase()}${each.variadic ? "…" : ""}`;
    return each.required ? name : `[${name}]`;
  });
  const all = command.options.map(({ long }) => long);
  const shared = PLUGIN_FLAGS.map(({ long }) => long);
  const loadsPlugins = shared.every((flag) => all.includes(flag));
  const own = all.filter((flag) => !(loadsPlugins && shared.includes(flag)));
  const does = `${capitalised(command.description())}.${own.length > 0 ? ` ${code(own.join(" "))}` : ""}`;
  return [[`${code([...words, ...operands].join(" "))}${loadsPlugins ? "†" : ""}`, does]];
}

function commands(): string {
  const program = createProgram(new Output(false));
  const groups = [...new Set(program.commands.map((each) => each.helpGroup()))].map((title) => {
    const rows = program.commands.filter((each) => each.helpGroup() === title).flatMap((each) => commandRows(each));
    return `## ${title.replace(/:$/, "")}\n\n${table(["Command", "Does, and its flags"], rows)}`;
  });
  return [
    ...groups,
    `## Every command\n\n${flagTable(program.options)}`,
    "## Plugins for one command\n\nCommands marked † take these, each as often as needed. They last for that command.",
    flagTable(PLUGIN_FLAGS),
  ].join("\n\n");
}

const TABLES = [
  { page: "docs/cli.md", marker: "commands", make: commands },
  { page: "docs/limits.md", marker: "limits", make: limits },
  { page: "docs/errors.md", marker: "errors", make: errors },
  { page: "docs/http.md", marker: "routes", make: routes },
];

/** Each page, with its text as it should be. */
export function generatedPages(): [string, string][] {
  return TABLES.map(({ page, marker, make }) => {
    const [start, end] = [`<!-- ${marker} -->`, `<!-- end of ${marker} -->`];
    const text = read(page);
    const [from, to] = [text.indexOf(start), text.indexOf(end)];
    if (from < 0 || to < from) throw new Error(`${page} needs the lines ${start} and ${end}.`);
    return [page, `${text.slice(0, from)}${start}\n${make()}\n${text.slice(to)}`];
  });
}
