// Follows a page of the manual as its reader would, in one shell.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { folder, ROOT } from "./files.ts";

const END = "\x1e";
const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
// Tables are aligned on a terminal, and have tabs in a pipe.
const squeezed = (text: string) => text.replace(/[ \t]+/g, " ").replace(/^ | $/gm, "");
const patternOf = (line: string) => line.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll("…", ".*");

export const pageOf = (file: string) => readFileSync(join(ROOT, file), "utf8");

/** A block with a `title` is that file, unless it is to `append` to it, or to `replace` the line that starts so. */
function edit(file: string, how: string, text: string) {
  const source = quoted(join(folder({ text }), "text"));
  const [, start] = /replace="(\w+)"/.exec(how) ?? [];
  if (start) return `sed -i -e '/^ *${start}/{r '${source} -e 'd}' ${file}`;
  return `mkdir -p $(dirname ${file}) && cat ${source} ${how.includes("append") ? ">>" : ">"} ${file}`;
}

/**
 * Saves the page's files, and runs each `$ ` line. A command must print the lines below it, in order, where `…` is any
 * text. It must succeed, unless the first of them starts with an error's code. Gives what each command printed.
 */
export async function follow(page: string, { cwd, env, prelude = "" }) {
  const steps = [...page.matchAll(/^```(\w+)(?: title="([^"]+)")?([^\n]*)\n(.*?)^```/gms)].flatMap(
    ([, language, file, how, text]) => {
      if (file) return [[edit(file, how, text)]];
      if (language !== "console") return [];
      return text
        .split(/^\$ /m)
        .slice(1)
        .map((step) => step.trimEnd().split("\n"));
    },
  );
  expect(steps.length).toBeGreaterThan(0);
  const script = [
    // With job control, as at a terminal, so that a job ends together with its children.
    `exec 2>&1 < /dev/null; set -m; trap 'for job in $(jobs -p); do kill -- -$job; done' EXIT`,
    prelude,
    ...steps.map(([command]) => `${command}\nprintf '${END}%s${END}' $?`),
  ].join("\n");
  const all = await new Promise<string>((done) =>
    execFile("bash", ["-c", script], { cwd, env }, (_, out) => done(out)),
  );
  const parts = all.split(END);
  return new Map(
    steps.map(([command, ...lines], at) => {
      const [printed = "", status] = parts.slice(2 * at);
      expect(status, `${command}\n${printed}`).toBe(/^[A-Z_]+: /.test(lines[0] ?? "") ? "1" : "0");
      const shown = lines.map((line) => `^${patternOf(squeezed(line))}$`).join("[^]*");
      expect(squeezed(printed), command).toMatch(new RegExp(shown, "m"));
      return [command, printed];
    }),
  );
}
