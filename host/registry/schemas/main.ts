// The program of a process that checks inputs against schemas. It reads three lines, and answers with one:
// the milliseconds that it may take, the schema and the inputs.
import { createContext, Script } from "node:vm";
import { messageOf } from "../../../src/errors.ts";
import { readJsonSchema } from "../../../src/formats/json-schema.ts";
import { compileJsonSchema, type Verdict } from "../../../src/formats/json-schema-check.ts";
import { MiB } from "../../../src/limits.ts";

const KEPT = { schemas: 500, characters: 4 * MiB };
const compiled = new Map<string, ReturnType<typeof compileJsonSchema>>();
let characters = 0;

function check(schema: string, inputs: string): Verdict {
  let validate = compiled.get(schema);
  if (!validate) {
    validate = compileJsonSchema(readJsonSchema(JSON.parse(schema)).definitions);
    characters += schema.length;
    if (compiled.size >= KEPT.schemas || characters > KEPT.characters) {
      compiled.clear();
      characters = schema.length;
    }
    compiled.set(schema, validate);
  }
  return validate(JSON.parse(inputs));
}

// A script's timeout stops even a regular expression, and leaves the process ready for the next user.
const [script, context] = [new Script("run()"), createContext()];

function answer([timeoutMs, schema = "", inputs = ""]: string[]): Verdict | { error: string } {
  context.run = () => check(schema, inputs);
  try {
    return script.runInContext(context, { timeout: Number(timeoutMs) });
  } catch (error) {
    return { error: messageOf(error) };
  }
}

// So that ajv's own first run is not counted against a schema.
check('{"properties":{"a":{"type":"string","pattern":"a"}}}', '{"a":1}');

process.stdout.write("\n");

let lines = [""];
process.stdin.setEncoding("utf8").on("data", (chunk: string) => {
  const [first, ...rest] = chunk.split("\n");
  lines.push(`${lines.pop()}${first}`, ...rest);
  if (lines.length <= 3) return;
  process.stdout.write(`${JSON.stringify(answer(lines))}\n`);
  lines = [""];
});
