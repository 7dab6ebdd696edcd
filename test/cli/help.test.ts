import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { Output, styled } from "../../host/cli/output.ts";
import { createProgram } from "../../host/cli/program.ts";
import { folder, ROOT } from "../support/files.ts";
import { CLI, cli, plugin } from "../support/kernel.ts";

const walk = (command, path = []) => [
  { command, name: path.join(" ") },
  ...command.commands.flatMap((each) => walk(each, [...path, each.name()])),
];
const output = new Output(false);
const everyCommand = () => walk(createProgram(output));

function examplesOf(command) {
  let text = "";
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text.split("\nExamples:\n")[1]?.match(/(?<=^ {2}glovebox ).*/gm) ?? [];
}

test("every command and subcommand has examples of itself, and each of them parses", () => {
  expect(everyCommand().length).toBeGreaterThan(40);
  for (const { command, name } of everyCommand()) {
    const examples = examplesOf(command);
    expect(examples.filter((line) => line.startsWith(name)).length, name).toBeGreaterThan(0);
    for (const line of examples) {
      const fresh = everyCommand();
      for (const each of fresh) if (each.command.commands.length === 0) each.command.action(() => {});
      const words = line.replace(/ [<>|] .*/, "").match(/'[^']*'|"[^"]*"|\S+/g);
      expect(() => fresh[0].command.parse(words, { from: "user" }), line).not.toThrow();
    }
  }
});

test("docs/cli.md has every command, and every flag", () => {
  const page = readFileSync(join(ROOT, "docs/cli.md"), "utf8");
  const names = everyCommand().flatMap(({ command, name }) => [
    `\`${name}`,
    ...command.options.map(({ long }) => long),
  ]);
  expect(names.filter((name) => !page.includes(name))).toEqual([]);
});

test("the help puts each command under its job, and the three users' jobs first", async () => {
  const { stdout } = await cli(["--help"], { cwd: folder() });
  const groups = [...stdout.matchAll(/^(\S.*):\n {2}([a-z]+)/gm)].map(([, title, first]) => [title, first]);
  expect(groups).toEqual([
    ["Give an agent tools", "wrap"],
    ["Score code and predictions", "score"],
    ["Host customers' plugins", "plugins"],
    ["Write and call a plugin", "new"],
    ["Set up and look after", "setup"],
    ["Examples", "glovebox"],
  ]);
});

test("a command that is suggested to a tenant comes with the flag that it needs", async () => {
  const glovebox = (...words) => cli([...words, "--data-dir", join(folder(), "data")]);
  const dir = plugin("p", { ping: "return {};" });
  const reminder = "add --tenant acme to the commands above";
  expect((await glovebox("plugins", "install", dir, "--tenant", "acme")).stderr).toContain(reminder);
  expect((await glovebox("plugins", "enable", "p", "--tenant", "acme")).stderr).toContain(reminder);
  expect((await glovebox("plugins", "list", "--tenant", "acme")).stderr).toBe("");
  expect((await glovebox("plugins", "install", dir)).stderr).toBe("");
});

test("a typo gets a suggestion", async () => {
  const typos = {
    chek: "check",
    "plugins instal": "install",
    "call x --inptu 1": "--input",
    "new x --type tol": "tool",
  };
  for (const [typed, meant] of Object.entries(typos)) {
    const { status, stderr } = await cli(typed.split(" "), { cwd: folder() });
    expect([status, stderr]).toEqual([2, expect.stringMatching(new RegExp(`Did you mean "?${meant}`))]);
  }
});

test("colour and table headers appear on a terminal only, and NO_COLOR ends the colour", () => {
  const printed = (isTTY, NO_COLOR) => {
    let text = "";
    const stdout = { isTTY, on() {}, write: (part) => (text += part) };
    const spy = vi.spyOn(process, "stdout", "get").mockReturnValue(stdout);
    vi.stubEnv("NO_COLOR", NO_COLOR).stubEnv("TERM", "xterm");
    new Output(false).table(["NAME", "N"], [[styled("red", "a"), "1"]]);
    spy.mockRestore();
    vi.unstubAllEnvs();
    return text;
  };
  expect(printed(false, "")).toBe("a\t1\n");
  expect(printed(true, "1")).toBe("NAME  N\na     1\n");
  expect(printed(true, "")).toContain("\x1b[31ma\x1b[39m");
});

test("a closed pipe ends the command quietly", async () => {
  const dir = plugin("p", { long: 'return { observations: { text: "x".repeat(2e6) } };' });
  const script = 'set -o pipefail; "$@" | head -c 1';
  const args = [process.execPath, CLI, "call", "long", "--plugin", dir, "--data-dir", join(folder(), "data")];
  expect(await promisify(execFile)("bash", ["-c", script, "bash", ...args])).toEqual({ stdout: "{", stderr: "" });
});
