// `wrap --from`: from a client's list of MCP servers to the commands that would wrap them. It only reads and prints.
import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { GloveboxError } from "../../src/errors.ts";
import { parseJson } from "../../src/formats/json.ts";
import { shellWord } from "../../src/formats/wording.ts";
import { isObject, type JsonObject } from "../../src/values/json.ts";
import { findOnDisk } from "../packages/disk.ts";
import { readUserFile } from "../store/documents.ts";
import { type Output, styled } from "./output.ts";

interface Proposal {
  name: string;
  /** Null if it cannot be wrapped as it is. Capitals stand for what the operator must fill in. */
  command: string | null;
  needs: string[];
}

const SECRET_NAME = /key|token|secret|passw|credential|auth|(^|_)(pat|pwd|dsn)($|_)/i;
/** An address with a password or a query, or a long run of letters and digits. */
const SECRET_VALUE = /\/\/[^/]*@|:\/\/.*\?|^(Bearer|Basic) |^(?=.*\d)(?=.*[a-z])[\w.+=-]{24,}$/i;
const PROJECT_MARKS = ["package.json", "pyproject.toml", "pyvenv.cfg", "conda-meta", "requirements.txt", ".venv"];
/** In settings files, editors allow comments and a comma before a closing bracket. */
const STRING_OR_EXTRA = /("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\//g;
const STRING_OR_COMMA = /("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/g;

export async function showMigration(output: Output, file: string, dataDir: string | undefined): Promise<void> {
  const servers = Object.entries(await serversIn(file)).map(([name, entry]) =>
    propose(name, Object(entry), dirname(file)),
  );
  const args = ["mcp", ...(dataDir ? ["--data-dir", resolve(dataDir)] : [])];
  const entry = { mcpServers: { glovebox: { command: "glovebox", args } } };
  if (output.isJson) return output.json({ servers, entry });
  for (const { name, command, needs } of servers) {
    output.table([], [[styled("bold", name)]]);
    output.table([], [[command ?? "It cannot be wrapped as it is."], ...needs.map((need) => [`- ${need}`])], "  ");
  }
  output.line(`Nothing was changed. Once they are wrapped, this takes their place in ${file}:`);
  output.json(entry);
}

async function serversIn(file: string): Promise<JsonObject> {
  const bytes = await buffer(readUserFile(file));
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  const text = new TextDecoder(encoding).decode(bytes).replace(STRING_OR_EXTRA, "$1").replace(STRING_OR_COMMA, "$1");
  const settings = Object(parseJson(text, file));
  const servers = settings.mcpServers ?? settings.servers ?? settings.mcp?.servers;
  if (isObject(servers) && Object.keys(servers).length > 0) return servers as JsonObject;
  throw new GloveboxError(
    "INVALID_INPUT",
    `${file} lists no server under mcpServers. Give your MCP client's settings.`,
  );
}

function propose(name: string, { command, args, env, cwd, url }: JsonObject, base: string): Proposal {
  const cannot = (why: string): Proposal => ({ name, command: null, needs: [why] });
  if (typeof command !== "string") {
    return cannot(
      url ? "It runs on another machine, so there is nothing to jail. Keep its entry." : "It names no command.",
    );
  }
  const words = [command, ...(Array.isArray(args) ? args.map(String) : [])];
  const program = basename(command).replace(/\.(cmd|exe)$/i, "");
  if (program === "glovebox" || words[words.indexOf("glovebox") + 1] === "mcp") return cannot("It is Glovebox itself.");
  if (program === "docker" || program === "podman")
    return cannot("It runs in a container. Wrap the package inside it.");

  const needs: string[] = [];
  const [source, rest] = sourceOf(program, words, resolve(base, typeof cwd === "string" ? cwd : "."), needs);
  const flags: string[] = [];
  for (const folder of rest.filter((word) => isAbsolute(word) && word !== source && findOnDisk(word)?.isFolder)) {
    flags.push("--read", folder);
    needs.push(`If it should change files in ${folder}, use --write in place of --read.`);
  }
  for (const [variable, value] of Object.entries(isObject(env) ? env : {})) {
    if (SECRET_NAME.test(variable) || SECRET_VALUE.test(String(value))) {
      flags.push("--secret-env", `${variable}=HOST`);
      needs.push(`Export ${variable}, and name the host that may receive it. Then delete it from the settings.`);
      continue;
    }
    flags.push("--env", `${variable}=${value}`);
    if (/^https?:\/\//.test(String(value)) && URL.canParse(String(value)))
      flags.push("--host", new URL(String(value)).host);
    else if (isAbsolute(String(value)))
      needs.push(`${variable} names a path. Grant its folder with --read or --write.`);
  }
  const shown = rest.map((word, at) => withoutSecret(word, rest[at - 1] ?? ""));
  if (shown.some((word, at) => word !== rest[at])) {
    needs.push(
      "An argument looks like a secret, which the server would hold. Use --secret-env if it can take a variable.",
    );
  }
  if (!flags.includes("--host"))
    needs.push("It gets no host that you do not name. If it calls an API, add --host HOST.");
  const id = name
    .replace(/[^\w-]+/g, "-")
    .replace(/^(?![A-Za-z])/, "mcp-")
    .slice(0, 64);
  const line = [id, source, ...flags, ...(shown.length > 0 ? ["--", ...shown] : [])];
  const quoted = line.map((word) => (/^[\w./:@=-]+$/.test(word) ? word : shellWord(word)));
  return { name, command: `glovebox wrap ${quoted.join(" ")}`, needs };
}

function withoutSecret(word: string, previous: string): string {
  const [, flag = "", value = word] = /^(-[\w-]+=)(.*)$/s.exec(word) ?? [];
  const isNamed = SECRET_NAME.test(flag || (/^-[\w-]+$/.test(previous) && !word.startsWith("-") ? previous : ""));
  return isNamed || SECRET_VALUE.test(value) ? `${flag}SECRET` : word;
}

/** What to wrap, and the words that follow `--`. */
function sourceOf(program: string, words: string[], cwd: string, needs: string[]): [string, string[]] {
  const at = words.findIndex((word, index) => index > 0 && !/^(-|(dlx|exec|x|run|tool)$)/.test(word));
  const [named = "NAME", ...rest] = at < 0 ? [] : words.slice(at);
  if (["npx", "bunx", "pnpx", "pnpm", "npm", "yarn"].includes(program)) {
    const [, name = named, version = ""] = /^(.+?)(?:@(.*))?$/s.exec(named) ?? [];
    const isExact = /^\d+\.\d+\.\d+(-[\w.-]+)?$/.test(version);
    if (!isExact) needs.push(`Give an exact version. This shows the latest: npm view ${shellWord(name)} version`);
    // After `-p PACKAGE` comes the name of its program.
    return [
      `npm:${name}@${isExact ? version : "VERSION"}`,
      /^(-p|--package)$/.test(words[at - 1] ?? "") ? rest.slice(1) : rest,
    ];
  }
  if (program === "uvx" || program === "pipx") {
    needs.push(`Install it in a folder first: python3 -m venv DIR && DIR/bin/pip install ${shellWord(named)}`);
    return ["DIR", words[at - 1] === "--from" ? rest : [named.replace(/[@=<>].*/s, ""), ...rest]];
  }
  if (program === "uv") {
    const folder = resolve(
      cwd,
      words[words.findIndex((word) => /^--(directory|project)$/.test(word)) + 1 || words.length] ?? ".",
    );
    const command = words.slice(words.indexOf("run") + 1);
    needs.push(`Its packages must be in its folder: run uv sync in ${folder} first.`);
    return [folder, command[0]?.endsWith(".py") ? ["python", ...command] : command];
  }
  const files = words.map((word) => findOnDisk(resolve(cwd, word))?.isFolder === false && resolve(cwd, word));
  const script = files.find((file) => file && /\.([cm]?[jt]s|py)$/.test(file)) || files[0];
  const folder = script && projectOf(dirname(script));
  if (folder) return [folder, words.map((word, index) => files[index] || word)];
  needs.push("Put the server and all that it loads in a folder of its own, and name that as DIR.");
  return ["DIR", words];
}

/** The outermost `node_modules` has what a package loads, and otherwise the nearest project does. */
function projectOf(start: string): string | undefined {
  if (start.includes("/node_modules/")) return start.slice(0, start.indexOf("/node_modules/"));
  for (let folder = start; folder !== dirname(folder); folder = dirname(folder)) {
    if (PROJECT_MARKS.some((mark) => existsSync(join(folder, mark)))) return folder;
  }
  return /\/s?bin$/.test(start) ? undefined : start;
}
