// One sample against one task. The verdict is made here or in the tests' process, and never by the candidate.
import type { Candidate, CandidateError, CandidateFailure, EvaluationContext, Sample } from "glovebox/sdk";
import type { Case, Task } from "./tasks.ts";

export async function judge(
  evaluation: EvaluationContext,
  task: Task,
  { code, isWhole }: Sample,
  timeoutMs: number | undefined,
): Promise<CandidateFailure | "passed"> {
  const source = isWhole ? code : task.prompt + code;
  const candidate = await evaluation.candidate({ language: task.language, source, timeoutMs });
  try {
    if ("tests" in task) await candidate.test(task.tests);
    else for (const each of task.cases) if (!(await passes(candidate, task.entryPoint, each))) return "wrong";
    return "passed";
  } catch (error) {
    const { result } = error as Partial<CandidateError>;
    if (result) return result;
    throw error;
  } finally {
    await candidate.close();
  }
}

async function passes(candidate: Candidate, name: string, given: Case): Promise<boolean> {
  if ("stdin" in given) return trimmed(await candidate.run(given.stdin)) === trimmed(given.stdout);
  // A copy, since the candidate's changes to its arguments must not reach the next sample.
  return equals(await candidate.call(name, structuredClone(given.args)), given.expected);
}

function trimmed(text: string): string {
  const lines = text.trimEnd().split("\n");
  return lines.map((line) => line.trimEnd()).join("\n");
}

/** As JSON sees it: a tuple is a list and 2.0 is 2, but true is not 1. It never goes deeper than `expected`. */
function equals(value: unknown, expected: unknown): boolean {
  const exact = (number: unknown) => (Number.isInteger(number) ? BigInt(number as number) : number);
  if (expected instanceof Number) return exact(value) === exact(expected.valueOf());
  if (typeof expected !== "object" || expected === null) return exact(value) === exact(expected);
  if (typeof value !== "object" || value === null) return false;
  if (Object.getPrototypeOf(value) !== Object.getPrototypeOf(expected)) return false;
  const entries = Object.entries(expected);
  const isAlike = ([key, item]: [string, unknown]) =>
    Object.hasOwn(value, key) && equals(Reflect.get(value, key), item);
  return Object.keys(value).length === entries.length && entries.every(isAlike);
}
