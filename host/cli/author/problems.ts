import { join } from "node:path";
import type { ErrorCode, ErrorInfo } from "../../../src/errors.ts";

export interface Place {
  file: string;
  line: number;
}

/** One thing for a plugin's author to fix. */
export interface Problem extends Place, ErrorInfo {
  stage: "manifest" | "types" | "bundle" | "start" | "example";
  capability?: string;
}

/** The manifest reader and the bundler give a line for each problem. A line with no place adds to the one before. */
export function splitProblems(stage: Problem["stage"], code: ErrorCode, text: string, fallback: Place): Problem[] {
  const problems: Problem[] = [];
  for (const row of text.split("\n")) {
    const [, file, line, message = ""] = /^(.+?):(\d+)(?::\d+)?: (.*)$/.exec(row) ?? [];
    const last = problems.at(-1);
    if (file !== undefined) problems.push({ stage, code, file, line: Number(line), message });
    else if (last) last.message += `\n${row}`;
    else problems.push({ stage, code, ...fallback, message: row });
  }
  return problems;
}

/** The innermost frame of a mapped stack that is the author's own. */
export function placeInStack(stack: string | undefined, folder: string): Place | undefined {
  const frames = (stack ?? "").matchAll(/^ +at (?:[^(\n]* \()?(.+):(\d+):\d+\)?$/gm);
  // A Python traceback has only the author's frames, with the innermost last.
  const inPython = [...(stack ?? "").matchAll(/^ {2}File "(.+)", line (\d+), in /gm)].at(-1);
  const [, file, line] =
    inPython ?? [...frames].find(([, name]) => !/^glovebox\b|node_modules\//.test(name ?? "")) ?? [];
  return file === undefined ? undefined : { file: join(folder, file), line: Number(line) };
}

export function problemText({ file, line, capability, code, pluginCode, message, stack }: Problem): string {
  const failed = capability ? `The example of ${capability} gave ${code}${pluginCode ? ` (${pluginCode})` : ""}: ` : "";
  // Indented, so that a plugin's text cannot pass for another problem.
  return `${file}:${line}: ${failed}${message}${stack ? `\n${stack}` : ""}`.replaceAll("\n", "\n  ");
}
