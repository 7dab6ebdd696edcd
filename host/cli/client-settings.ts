// The servers that an MCP client's settings list, each as the client would start it.
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { DEFAULT_LIMITS, formatBytes, MiB } from "../../src/limits.ts";
import { isObject } from "../../src/values/json.ts";
import { readDocument } from "../store/files.ts";

export interface ListedServer {
  name: string;
  /** Its command and arguments. None for a remote server. */
  words: string[];
  env: Record<string, string>;
  /** What its relative paths start from. */
  cwd: string;
  isRemote: boolean;
  isDisabled: boolean;
  /** The file from which the client takes more variables. */
  envFile: string | undefined;
}

export interface ClientSettings {
  /** What this client calls its list. */
  key: "mcpServers" | "servers";
  servers: ListedServer[];
}

/** Some clients keep their history in the same file. */
const MAX_BYTES = 64 * MiB;
/** In settings files, editors allow comments and a comma before a closing bracket. */
const STRING_OR_COMMENT = /"[^"\\]*(?:\\.[^"\\]*)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const STRING_OR_COMMA = /"[^"\\]*(?:\\.[^"\\]*)*"?|,(?=\s*[}\]])/g;

export async function readClientSettings(file: string): Promise<ClientSettings> {
  const settings = Object(await parse(file));
  const folder = dirname(resolve(file));
  const project = /^\.(vscode|cursor)$/.test(basename(folder)) ? dirname(folder) : folder;
  const inEditor = settings.servers ?? settings.mcp?.servers;
  const lists: [string, unknown][] = [
    [project, settings.mcpServers ?? inEditor],
    ...entriesOf(settings.projects).map(([path, each]): [string, unknown] => [path, Object(each).mcpServers]),
  ];
  const servers = lists.flatMap(([base, list]) => entriesOf(list).map(([name, entry]) => read(name, entry, base)));
  if (servers.length > 0) return { key: !settings.mcpServers && inEditor ? "servers" : "mcpServers", servers };
  throw invalid(`${file} lists no server under mcpServers. Give your MCP client's settings.`);
}

async function parse(file: string): Promise<unknown> {
  const text = await readDocument(file, "INVALID_INPUT", { ...DEFAULT_LIMITS, documentBytes: MAX_BYTES });
  if (Buffer.byteLength(text) > MAX_BYTES) throw invalid(`${file} is larger than ${formatBytes(MAX_BYTES)}.`);
  // With spaces, so that an error still has its line and column.
  const blank = (found: string) => (found.startsWith('"') ? found : found.replace(/./g, " "));
  try {
    return JSON.parse(text.replace(STRING_OR_COMMENT, blank).replace(STRING_OR_COMMA, blank));
  } catch (error) {
    // V8 quotes the text around some faults, and that may be a key.
    throw invalid(`${file} is not JSON: ${messageOf(error).replace(/, (\.\.\.)?".*/s, ".")}`);
  }
}

function read(name: string, entry: unknown, project: string): ListedServer {
  const { command, args, env, envFile, cwd = ".", url, serverUrl, httpUrl, disabled, enabled } = Object(entry);
  const expand = (value: unknown) =>
    (typeof value === "string" ? value : JSON.stringify(value))
      .replace(/^~(?=\/|$)|\$\{(userHome|HOME|env:HOME)\}/g, () => homedir())
      .replace(/\$\{workspaceFolder\}/g, () => project);
  // Some clients take the whole command as one line.
  const isLine = typeof command === "string" && args === undefined && /^\w+ [^"']+$/.test(command);
  const given = typeof command !== "string" ? [] : isLine ? command.trim().split(/ +/) : [command].concat(args ?? []);
  const words = given.map(expand);
  const variables = entriesOf(env).flatMap(([key, value]) => (value === null ? [] : [[key, expand(value)]]));
  if (/^cmd(\.exe)? \/c$/i.test(words.slice(0, 2).join(" "))) words.splice(0, 2);
  if (basename(words[0] ?? "") === "env") {
    words.shift();
    while (/^\w+=/.test(words[0] ?? "")) variables.push((words.shift() as string).split(/=(.*)/s, 2));
  }
  return {
    ...{ name, words, env: Object.fromEntries(variables), cwd: resolve(project, expand(cwd)) },
    isRemote: Boolean(url ?? serverUrl ?? httpUrl),
    isDisabled: disabled === true || enabled === false,
    envFile: typeof envFile === "string" ? expand(envFile) : undefined,
  };
}

const entriesOf = (value: unknown) => Object.entries(isObject(value) ? value : {});
const invalid = (message: string) => new GloveboxError("INVALID_INPUT", message);
