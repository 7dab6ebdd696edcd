// Checks a value against a `json_schema`, with ajv. Nothing here limits the time that takes: see `weightOf`.
import { Ajv2020, type ErrorObject } from "ajv/dist/2020.js";
import { fastFormats, fullFormats } from "ajv-formats/dist/formats.js";
import { formatPath, isObject, type Json } from "../values/json.ts";
import { cut, printable } from "../values/text.ts";
import { childOf, keysOf, type Rules, toRegExp } from "./json-schema.ts";
import { canonical, MAX_FAULTS, MAX_PATH_BYTES } from "./schema.ts";
import { describeValue, listOf, quote, suggest } from "./wording.ts";

export interface Verdict {
  faults: string[];
  /** A JSON Pointer to each property that is at fault for being `null`. */
  nulls: string[];
}

/** The full form of `uri` refuses the letters beyond ASCII that people leave in addresses. */
const FORMATS = { ...fullFormats, uri: fastFormats.uri };
const LINEAR_FORMATS = ["date", "time", "date-time", "uuid", "uri", "int32", "int64", "float", "double"];
const MAX_WEIGHT = 400;
/** Text with none of these cannot end a string in generated code, even if ajv failed to escape it. */
const QUOTING = /["'`\\\p{Cc}\u2028\u2029]/u;

/**
 * At most how many steps each part of a value costs to check. It is infinite where only running the check can tell,
 * as with a pattern or a `$ref` that leads back, and for a schema that is long or holds quotes.
 */
export function weightOf(definitions: Rules[]): number {
  let weight = 0;
  function add(key: string, value: Json | undefined): void {
    const text = typeof value === "string" ? value : undefined;
    const isSlowFormat = key === "format" && text && Object.hasOwn(FORMATS, text) && !LINEAR_FORMATS.includes(text);
    const isPattern = key === "patternProperties" || (key === "pattern" && text);
    weight += isPattern || isSlowFormat || QUOTING.test(key + (text ?? "")) ? Infinity : 1;
    if (weight > MAX_WEIGHT) return;
    if (key === "$ref" && text) add("", definitions[Number(text.split("/")[2])]);
    else if (typeof value === "object") for (const [name, item] of Object.entries(value ?? {})) add(name, item);
  }
  add("", definitions[0]);
  return weight > MAX_WEIGHT ? Infinity : weight;
}

/** Takes what `readJsonSchema` gave. */
export function compileJsonSchema(definitions: Rules[]): (inputs: Json) => Verdict {
  const ajv = new Ajv2020({
    ...{ meta: false, validateSchema: false, strict: false, logger: false, inlineRefs: false },
    ...{ allErrors: true, verbose: true, ownProperties: true, formats: FORMATS },
    code: { optimize: false, regExp: Object.assign((pattern: string) => toRegExp(pattern), { code: "" }) },
  });
  // ajv's own compares every pair.
  ajv.removeKeyword("uniqueItems").addKeyword({
    keyword: "uniqueItems",
    type: "array",
    errors: false,
    error: { message: "must not hold the same item twice" },
    validate: (isOn: boolean, items: Json[]) => !isOn || new Set(items.map(canonical)).size === items.length,
  });
  // ajv's own either refuses 19.99 as a multiple of 0.01, or takes 1048577 for one of 1048576.
  ajv.removeKeyword("multipleOf").addKeyword({
    keyword: "multipleOf",
    type: "number",
    errors: false,
    error: { message: ({ schema }) => `must be a multiple of ${schema}` },
    validate: isMultiple,
  });
  const validate = ajv.compile({ $ref: "#/$defs/0", $defs: { ...definitions } as object });
  return (inputs) => {
    if (validate(inputs)) return { faults: [], nulls: [] };
    const errors = validate.errors ?? [];
    // They hold the inputs.
    validate.errors = null;
    const nulls = new Set(errors.filter(({ data }) => data === null).map(({ instancePath }) => instancePath));
    return { faults: faultsOf(errors, inputs), nulls: [...nulls] };
  };
}

function isMultiple(step: number, value: number): boolean {
  if (Number.isInteger(step)) return value % step === 0;
  const count = value / step;
  return Math.abs(count - Math.round(count)) <= Math.abs(count) * 4 * Number.EPSILON;
}

function faultsOf(all: ErrorObject[], inputs: Json): string[] {
  const errors = all.filter(({ keyword }) => keyword !== "if" && keyword !== "propertyNames");
  const isChoice = ({ keyword, params }: ErrorObject) => /^(any|one)Of$/.test(keyword) && !params.passingSchemas;
  const choices = new Set(errors.filter(isChoice).map(({ instancePath }) => instancePath));
  const faults = new Set<string>();
  for (const error of errors.filter((each) => !isChoice(each)).slice(0, 10 * MAX_FAULTS)) {
    const { instancePath, params, propertyName } = error;
    const key = params.missingProperty ?? params.additionalProperty ?? params.unevaluatedProperty ?? propertyName;
    const path = formatPath("inputs", [...pathTo(instancePath, inputs), key ?? []].flat());
    const isInChoice = instancePath.split("/").some((_, at, keys) => choices.has(keys.slice(0, at + 1).join("/")));
    const other = isInChoice ? " Or use another of the forms that the schema allows." : "";
    faults.add(printable(`${cut(path, MAX_PATH_BYTES)} ${cut(problemOf(error), 1000)}${other}`));
    if (faults.size > MAX_FAULTS) break;
  }
  const more = faults.size > MAX_FAULTS ? ["There are more faults; fix these first."] : [];
  return faults.size > 0 ? [...faults].slice(0, MAX_FAULTS).concat(more) : ["inputs must fit the schema."];
}

function problemOf({ keyword, params, message, data, parentSchema, propertyName }: ErrorObject): string {
  if (propertyName !== undefined) return `is not an allowed name: it ${message}.`;
  if (params.missingProperty !== undefined) return "is missing.";
  const stray = params.additionalProperty ?? params.unevaluatedProperty;
  const declared = Object.keys(parentSchema?.properties ?? {});
  if (stray !== undefined) return `is not declared. ${declared.length > 0 ? suggest(stray, declared) : "Remove it."}`;
  const given = `, not ${describeValue(data)}.`;
  if (keyword === "type") return `must be of type ${[params.type].flat().join(" or ")}${given}`;
  if (keyword === "enum") return `must be one of ${listOf(params.allowedValues)}${given}`;
  if (keyword === "const") return `must be ${quote(params.allowedValue)}${given}`;
  if (keyword === "false schema" || keyword === "not") return `must not be ${describeValue(data)}.`;
  return `${message?.replace("NOT", "not")}${isObject(data) || Array.isArray(data) ? "." : given}`;
}

/** Only the value tells an index from a key that is a number. */
function pathTo(pointer: string, inputs: Json): (string | number)[] {
  let node: Json | undefined = inputs;
  return keysOf(pointer).map((key) => {
    const isIndex = Array.isArray(node);
    node = childOf(node, key);
    return isIndex ? Number(key) : key;
  });
}
