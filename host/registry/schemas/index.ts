// Where inputs are checked against a `json_schema`. A schema can make a check take for ever, so the kernel's own
// thread runs only those that are known beforehand to be short. Any other gets a moment in one process, and if that
// is not enough, its full time in a second. So a slow check holds up only other slow ones.
import { GloveboxError } from "../../../src/errors.ts";
import { readJsonSchema } from "../../../src/formats/json-schema.ts";
import type { Verdict } from "../../../src/formats/json-schema-check.ts";
import { KiB, type Limits } from "../../../src/limits.ts";
import type { Json, JsonObject } from "../../../src/values/json.ts";
import { cut, printable } from "../../../src/values/text.ts";
import type { Walls } from "../../jail/index.ts";
import { Lane, type Task } from "./lane.ts";

const HERE = { schemaLength: 32 * KiB, steps: 20_000, charactersPerStep: 64, pathLength: 256 };
const QUICK = { timeoutMs: 25, length: 256 * KiB };

export type SchemaCheck = (task: Omit<Task, "schema">) => Promise<Verdict>;

export class SchemaChecks {
  readonly #quick: Lane;
  readonly #slow: Lane;

  constructor(walls: () => Walls, limits: Limits) {
    this.#quick = new Lane(walls, limits, Math.min(QUICK.timeoutMs, limits.schemaTimeoutMs));
    this.#slow = new Lane(walls, limits, limits.schemaTimeoutMs);
  }

  checkOf(written: JsonObject): SchemaCheck {
    const schema = JSON.stringify(written);
    const here = schema.length <= HERE.schemaLength ? compileHere(written).catch(() => undefined) : undefined;
    return async (task) => (await here)?.(task.inputs) ?? this.#checkApart({ ...task, schema });
  }

  /** Loads ajv, whose first schema takes far longer than any other. */
  async warm(): Promise<void> {
    await compileHere({ type: "object", properties: { a: { type: "string" } }, required: ["a"] });
  }

  async close(): Promise<void> {
    await Promise.all([this.#quick.close(), this.#slow.close()]);
  }

  async #checkApart(task: Task): Promise<Verdict> {
    const first = task.schema.length + task.inputs.length <= QUICK.length ? await this.#quick.run(task) : undefined;
    const answer = first && "faults" in first ? first : await this.#slow.run(task);
    if ("faults" in answer) return answer;
    const problem = `The inputs could not be checked against the json_schema: ${printable(cut(answer.error, 200))}`;
    const fix = "Send less, simplify the schema's patterns and references, or raise limits.schemaTimeoutMs.";
    throw new GloveboxError("LIMIT_EXCEEDED", `${problem}. ${fix}`);
  }
}

/** The check gives `undefined` for inputs that it leaves to a process. */
async function compileHere(schema: JsonObject): Promise<((inputs: string) => Verdict | undefined) | undefined> {
  const { compileJsonSchema, weightOf } = await import("../../../src/formats/json-schema-check.ts");
  const { definitions } = readJsonSchema(schema);
  const mostParts = HERE.steps / weightOf(definitions);
  if (mostParts === 0) return undefined;
  const validate = compileJsonSchema(definitions);
  return (inputs) => {
    const left = mostParts - inputs.length / HERE.charactersPerStep;
    // Each value in JSON follows a comma or an opening bracket.
    const isShort = left > 0 && inputs.split(/[,[{]/, left + 1).length <= left;
    const value = isShort ? JSON.parse(inputs) : undefined;
    return isShort && hasShortPaths(value, HERE.pathLength) ? validate(value) : undefined;
  };
}

/** Each fault repeats its whole path, so one long key would be paid for by every value below it. */
function hasShortPaths(value: Json, left: number): boolean {
  if (left < 0) return false;
  if (typeof value !== "object" || value === null) return true;
  return Object.entries(value).every(([key, item]) => hasShortPaths(item, left - key.length - 1));
}
