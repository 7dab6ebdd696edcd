// `wrap --from`: from a client's list of MCP servers to the commands that would wrap them. It only reads and prints.
import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { shellWord } from "../../src/formats/wording.ts";
import { findOnDisk } from "../packages/disk.ts";
import { PACKAGE_ROOT } from "../store/layout.ts";
import { type ListedServer, readClientSettings } from "./client-settings.ts";
import { type Output, styled } from "./output.ts";

interface Proposal {
  name: string;
  /** Null if it cannot be wrapped as it is. Capitals stand for what the operator must fill in. */
  command: string | null;
  needs: string[];
}

const CLI = join(PACKAGE_ROOT, "dist", "cli.js");
const SECRET_NAME =
  /key(?![a-z])|token(?!s|iz)|secret|passw|credential|auth(?!or(?!iz))|cookie|(^|[_-])(pat|pass|pwd|dsn)\b/i;
/** An address with a password or a query, a header that logs in, or a long run of letters and digits. */
const SECRET_VALUE = [/\/\/[^/]*@|^\w+:\/\/.*\?/, /\b(Bearer|Basic) /, /(^|[/:"= ])(?=[a-z_-]*\d)[\w-]{24,}(?![\w-])/i];
const PROJECT_MARKS = ["package.json", "pyproject.toml", "pyvenv.cfg", "conda-meta", "requirements.txt", ".venv"];
/** The options of npx, uvx and their like that take the next word. */
const TAKES_VALUE = /^--(registry|cache|python|with|index|index-url|directory|project|env-file|extra)$/;

export async function showMigration(output: Output, file: string, dataDir: string | undefined): Promise<void> {
  const { key, servers: listed } = await readClientSettings(file);
  // A client has neither this shell's variables nor its PATH.
  const chosen = dataDir ?? process.env.GLOVEBOX_DATA_DIR;
  const common = chosen ? ["--data-dir", resolve(chosen)] : [];
  const entry = { [key]: { glovebox: { command: process.execPath, args: [CLI, "mcp", ...common] } } };
  const ids = new Set<string>();
  const servers = listed.map((server) => propose(server, freeId(server.name, ids), common));
  if (output.isJson) return output.json({ servers, entry });
  for (const { name, command, needs } of servers) {
    output.table([], [[styled("bold", name)]]);
    output.table([], [...(command ? [[command]] : []), ...needs.map((need) => [`- ${need}`])], "  ");
  }
  output.line(`Nothing was changed. In ${file}, this entry takes the place of those that you wrap:`);
  output.json(entry);
}

/** With one id for two servers, the second would replace the first as an update. */
function freeId(name: string, taken: Set<string>): string {
  const wanted = name
    .replace(/[^\w-]+/g, "-")
    .replace(/^(?![A-Za-z])-?/, "mcp-")
    .slice(0, 56);
  const id = taken.has(wanted) ? `${wanted}-${taken.size + 1}` : wanted;
  taken.add(id);
  return id;
}

function propose(server: ListedServer, id: string, common: string[]): Proposal {
  const { name, words, env, cwd, envFile } = server;
  const program = basename(words[0] ?? "")
    .trim()
    .toLowerCase()
    .replace(/\.(cmd|exe)$/, "");
  const obstacle = obstacleTo(server, program);
  if (obstacle) return { name, command: null, needs: [obstacle] };

  const needs: string[] = [];
  const [source, given] = sourceOf(program, words, cwd, needs);
  // A package starts in its home, where a relative path would lead nowhere.
  const rest = given.map((word) =>
    source.startsWith("npm:") && /^\.\.?(\/|$)/.test(word) ? resolve(cwd, word) : word,
  );
  const flags: string[] = [];
  /** Grants what an argument or a variable names. */
  function reach(value: string): void {
    const isPath = isAbsolute(value) && !`${value}/`.startsWith(`${source}/`);
    if (/^https?:\/\//.test(value) && URL.canParse(value)) flags.push("--host", new URL(value).host);
    else if (isPath && findOnDisk(value)?.isFolder) {
      flags.push("--read", value);
      needs.push(`If it should change files in ${value}, use --write in place of --read.`);
    } else if (isPath && !/^\/(usr\/)?bin\/|\/bin\/(node|python[\d.]*)$/.test(value)) {
      needs.push(`It is given ${value}. Grant that path's folder with --read or --write.`);
    }
  }

  const shown = rest.map((word, at) => withoutSecret(word, rest[at - 1] ?? ""));
  for (const word of shown) reach(word.replace(/^-[\w-]+=/, ""));
  for (const [variable, value] of Object.entries(env)) {
    if (isSecret(variable, value)) {
      flags.push("--secret-env", `${variable}=HOST`);
      needs.push(`Export ${variable}, and name the host that may receive it. Then delete it from the settings.`);
    } else {
      flags.push("--env", `${variable}=${value}`);
      reach(value);
    }
  }
  if (shown.some((word, at) => word !== rest[at])) {
    needs.push(
      "An argument looks like a secret, which the server would hold. Use --secret-env if it can take a variable.",
    );
  }
  if (
    [...rest, ...Object.values(env)].some((word) => /\b(postgres(ql)?|mysql|mongodb(\+srv)?|rediss?):\/\//.test(word))
  ) {
    needs.push("It names a database's address, which it could not reach: only HTTP and HTTPS leave the jail.");
  }
  if ([...shown, ...flags].some((word) => word.includes("${")))
    needs.push("Fill in each of the client's variables, which begin with $.");
  if (envFile) needs.push(`Give it the variables of ${envFile}, with --env or --secret-env.`);
  if (!flags.includes("--host"))
    needs.push("It gets no host that you do not name. If it calls an API, add --host HOST.");
  const line = [id, source, ...common, ...flags, ...(shown.length > 0 ? ["--", ...shown] : [])];
  const quoted = line.map((word) => (/^[\w./:@=-]+$/.test(word) ? word : shellWord(word)));
  return { name, command: `glovebox wrap ${quoted.join(" ")}`, needs };
}

function obstacleTo({ words, isRemote, isDisabled }: ListedServer, program: string): string | undefined {
  if (isDisabled) return "It is switched off, so it is left out.";
  if (isRemote || words.some((word) => /^mcp-remote(@|$)/.test(word))) {
    return "It runs on another machine, so there is nothing to jail. Keep its entry.";
  }
  if (words.length === 0) return "It names no command.";
  if (words.some((word) => basename(word) === "glovebox" || word === CLI) && words.includes("mcp"))
    return "It is Glovebox itself.";
  if (program === "docker" || program === "podman") return "It runs in a container. Wrap the package inside it.";
  return undefined;
}

function isSecret(name: string, value: string): boolean {
  if (/^(|true|false|\d{1,4})$/i.test(value) || (isAbsolute(value) && existsSync(value))) return false;
  const isAddress = /(url|uri|endpoint)$/i.test(name) && /^https?:\/\//.test(value);
  return (SECRET_NAME.test(name) && !isAddress) || SECRET_VALUE.some((pattern) => pattern.test(value));
}

/** A value may follow its name in one word, as in `--key=…` or `X-Key: …`, or be the word after an option. */
function withoutSecret(word: string, previous: string): string {
  const [, label = "", value = word] = /^([\w-]+(?:=|:(?!\/\/) ?))(.*)$/s.exec(word) ?? [];
  const option = /^-[\w-]+$/.test(previous) && !word.startsWith("-") ? previous : "";
  if (isSecret(option, word) && !label.startsWith("-")) return "SECRET";
  return isSecret(label, value) || (/^[{[]/.test(value) && SECRET_NAME.test(value)) ? `${label}SECRET` : word;
}

/** What to wrap, and the words that follow `--`. */
function sourceOf(program: string, words: string[], cwd: string, needs: string[]): [string, string[]] {
  const at = words.findIndex(
    (word, index) =>
      index > 0 && !/^(-|(dlx|exec|x|run|tool)$)/.test(word) && !TAKES_VALUE.test(words[index - 1] ?? ""),
  );
  const [named = "NAME", ...rest] = at < 0 ? [] : words.slice(at);
  const isFetched =
    /^(npx|bunx|pnpx)$/.test(program) || (/^(p?npm|yarn)$/.test(program) && /^(dlx|exec|x)$/.test(words[1] ?? ""));
  // tsx runs a script of the user's own.
  if (isFetched && !/^(tsx|ts-node)(@|$)/.test(named)) {
    const option = words.slice(0, at).find((word) => word.startsWith("--package="));
    const [, name = named, version = ""] = /^(.+?)(?:@(.*))?$/s.exec(option?.slice("--package=".length) ?? named) ?? [];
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
    const command = [named, ...rest];
    needs.push(`Its packages must be in its folder: run uv sync in ${folder} first.`);
    return [folder, command[0]?.endsWith(".py") ? ["python", ...command] : command];
  }
  const files = words.map((word) => findOnDisk(resolve(cwd, word))?.isFolder === false && resolve(cwd, word));
  const script = files.find((file) => file && /\.([cm]?[jt]s|py)$/.test(file)) || files[0];
  const folder = script && projectOf(dirname(script));
  if (folder) return [folder, words.map((word, index) => files[index] || word).slice(isFetched ? at : 0)];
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
