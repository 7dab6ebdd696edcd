// The three forms of a tasks file. The task alone decides which names lead to the candidate.
import { type Artifact, type CandidateLanguage, type PythonTests, readRecords } from "glovebox/sdk";

export type Case = { args: unknown[]; expected: unknown } | { stdin: string; stdout: string };

export type Task = {
  language: CandidateLanguage;
  /** What a completion follows. */
  prompt: string;
} & ({ tests: PythonTests } | { entryPoint: string; cases: Case[] });

type Fields = Record<string, unknown>;

const NAME = /^[\p{ID_Start}_]\p{ID_Continue}*$/u;
const DEFINITION = /^(?:(?:async +)?def +|class +)(\p{ID_Continue}+)|^(\p{ID_Continue}+) *= *lambda\b/gmu;
const IMPORT = /^(?:from +[\w.]+ +)?import[ (*](?:\([^)]*\)|\\\r?\n|[^\n;#])*/gm;

/** By id, in the file's order. */
export async function readTasks(file: Artifact): Promise<Map<string, Task>> {
  const tasks = new Map<string, Task>();
  for await (const { where, value, text } of readRecords(chunksOf(file), file.name)) {
    try {
      const { task_id: id } = value;
      if (typeof id !== "string" && !Number.isSafeInteger(id)) throw new Error("it needs a task_id.");
      if (tasks.has(String(id))) throw new Error(`an earlier task has the task_id ${JSON.stringify(id)} too.`);
      tasks.set(String(id), readTask(value, text));
    } catch (error) {
      throw new Error(`${file.name}, ${where}: ${(error as Error).message}`);
    }
  }
  if (tasks.size === 0) throw new Error(`${file.name} has no tasks.`);
  return tasks;
}

export async function* chunksOf(file: Artifact): AsyncGenerator<Uint8Array> {
  const reader = file.stream().getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
}

function readTask(fields: Fields, text: string): Task {
  const language = textIn(fields, "language", "python").toLowerCase();
  if (language !== "python" && language !== "javascript") throw new Error("language must be python or javascript.");
  if (fields.cases != null) {
    const cases = listIn(JSON.parse(text, keepNumbers), "cases").map(readCase);
    const entryPoint = textIn(fields, "entry_point", cases.some((each) => "args" in each) ? undefined : "");
    return { language, prompt: textIn(fields, "prompt", ""), entryPoint, cases };
  }
  if (language !== "python") throw new Error("a JavaScript task needs cases.");
  if (fields.test != null && fields.entry_point != null) return humanEval(fields);
  if (fields.test_list != null) return { language, prompt: "", tests: mbpp(fields) };
  throw new Error("a task needs cases, or test and entry_point as in HumanEval, or test_list and code as in MBPP.");
}

/** The tests may use the prompt's helpers, so their side runs it too. */
function humanEval(fields: Fields): Task {
  const [prompt, test, name] = [textIn(fields, "prompt", ""), textIn(fields, "test"), textIn(fields, "entry_point")];
  if (!NAME.test(name)) throw new Error("entry_point must be the name of a function.");
  if (!/^def +check *\(/m.test(test)) throw new Error("test must define check(candidate).");
  const last = prompt.split("\n").findLast((line) => /^\s*[^\s#]/.test(line)) ?? "";
  const body = /:\s*(#.*)?$/.test(last.trimEnd()) ? `\n${/^\s*/.exec(last)?.[0]}    pass` : "";
  const tests = { setup: prompt + body, names: [name], source: `${test}\ncheck(${name})` };
  return { language: "python", prompt, tests };
}

/** Only the reference's imports run, so that no test can reach the reference itself by mistake. */
function mbpp(fields: Fields): PythonTests {
  const code = textIn(fields, "code");
  const lines = (name: string) => listIn(fields, name).map((line) => textIn({ [name]: line }, name));
  const source = [textIn(fields, "test_setup_code", ""), ...lines("test_list")].join("\n");
  const used = new Set(source.match(/\p{ID_Continue}+/gu));
  const defined = Array.from(code.matchAll(DEFINITION), ([, name, lambda]) => name ?? lambda ?? "");
  const names = defined.filter((name) => used.has(name));
  if (names.length === 0) throw new Error("test_list uses no function that code defines.");
  const imports = Array.isArray(fields.test_imports) && fields.test_imports.length > 0 ? lines("test_imports") : [];
  return { setup: [...(code.match(IMPORT) ?? []), ...imports].join("\n"), names, source };
}

function readCase(given: unknown, index: number): Case {
  const { args, expected, stdin = "", stdout } = (given ?? {}) as Fields;
  if (Array.isArray(args) && expected !== undefined && stdout === undefined) return { args, expected };
  if (typeof stdin === "string" && typeof stdout === "string" && args === undefined) return { stdin, stdout };
  throw new Error(`cases[${index}] needs a list of args and what is expected, or the texts stdin and stdout.`);
}

/** JSON.parse alone would round a long integer, and turn `2.0` into an integer. */
function keepNumbers(_key: string, value: unknown, { source = "" }: { source?: string } = {}): unknown {
  if (typeof value !== "number") return value;
  if (/[.e]/i.test(source)) return Number.isInteger(value) ? Object(value) : value;
  return Number.isSafeInteger(value) ? value : BigInt(source);
}

function textIn(fields: Fields, name: string, fallback?: string): string {
  const value = fields[name] ?? fallback;
  if (typeof value === "string") return value;
  throw new Error(`it needs ${name}, as text.`);
}

function listIn(fields: Fields, name: string): unknown[] {
  const value = fields[name];
  if (Array.isArray(value) && value.length > 0) return value;
  throw new Error(`${name} must be a list that is not empty, or any sample would pass.`);
}
