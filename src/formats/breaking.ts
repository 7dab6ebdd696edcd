import { formatPath } from "../values/json.ts";
import { inputNames } from "./capability.ts";
import type { Capability, Manifest } from "./manifest.ts";
import { canonical, isAlwaysThere, type Property, type ValueSchema } from "./schema.ts";
import { listOf, quote } from "./wording.ts";

/** The changes from `old` to `next` that need a new major version, a sentence each. */
export function findBreaks(old: Manifest, next: Manifest): string[] {
  const routes = new Map(next.capabilities.flatMap((each) => namesOf(each).map((name) => [name, each] as const)));
  const breaks: string[] = [];
  if ((old.type === "evaluator") !== (next.type === "evaluator")) {
    breaks.push(`The type changed from ${old.type} to ${next.type}.`);
  }
  for (const before of old.capabilities) {
    // An alias keeps a name alive but hides nothing: whatever the name now reaches is compared.
    const compared = new Set<Capability>();
    for (const name of namesOf(before)) {
      const after = routes.get(name);
      if (!after) breaks.push(`The ${name === before.id ? "capability" : "alias"} ${name} was removed.`);
      if (!after || compared.has(after)) continue;
      compared.add(after);
      for (const change of capabilityBreaks(before, after)) breaks.push(`${name}: ${change}.`);
    }
  }
  return breaks;
}

const namesOf = ({ id, aliases }: Capability): string[] => [id, ...aliases];
const objectOf = (properties?: Property[]): ValueSchema => ({ type: "object", description: "", properties });

function without<T>(items: readonly T[], others: readonly T[]): T[] {
  const excluded = new Set(others.map(canonical));
  return items.filter((item) => !excluded.has(canonical(item)));
}

const PROMISED = {
  metrics: "metric",
  diagnostics: "diagnostic",
  artifactOutputs: "artifact kind",
  usage: "usage name",
};

function* capabilityBreaks(old: Capability, next: Capability): Generator<string> {
  if (old.jsonSchema || next.jsonSchema) yield* nameBreaks(old, next);
  else yield* inputBreaks(objectOf(old.inputSchema), objectOf(next.inputSchema), "inputs");
  yield* outputBreaks(objectOf(old.outputSchema), objectOf(next.outputSchema), "observations");
  for (const key of ["metrics", "diagnostics", "artifactOutputs", "usage"] as const) {
    for (const name of without(old[key], next[key])) yield `the ${PROMISED[key]} ${quote(name)} was removed or renamed`;
  }
  if (old.generatesTargets !== next.generatesTargets) yield "generates_targets changed";
  for (const name of without(Object.keys(old.artifactInputs), Object.keys(next.artifactInputs))) {
    yield `the artifact input ${quote(name)} was removed`;
  }
  const inputs = new Map(Object.entries(old.artifactInputs));
  for (const [name, { required, kind }] of Object.entries(next.artifactInputs)) {
    const before = inputs.get(name);
    if (required && !before?.required) yield `the artifact input ${quote(name)} is now required`;
    if (before && kind && kind !== before.kind)
      yield `the artifact input ${quote(name)} now needs the kind ${quote(kind)}`;
  }
}

/** Whether one JSON Schema accepts all that another does cannot be told in general, so only names are compared. */
function* nameBreaks(old: Capability, next: Capability): Generator<string> {
  const required = ({ inputSchema, jsonSchema }: Capability) =>
    [jsonSchema?.required ?? inputSchema.filter((each) => each.required).map(({ name }) => name)].flat().map(String);
  for (const name of without(inputNames(old), inputNames(next))) yield `${formatPath("inputs", [name])} was removed`;
  for (const name of without(required(next), required(old))) yield `${formatPath("inputs", [name])} is now required`;
}

const fits = (narrow: ValueSchema, wide: ValueSchema): boolean =>
  narrow.type === wide.type || (narrow.type === "integer" && wide.type === "number");
const byName = (properties: Property[]) => new Map(properties.map((property) => [property.name, property]));

/** Whatever the old schema accepted, the new one must accept. */
function* inputBreaks(old: ValueSchema, next: ValueSchema, path: string): Generator<string> {
  if (!fits(old, next)) return yield `${path} changed from ${old.type} to ${next.type}`;
  if (next.enum) {
    const dropped = without(old.enum ?? [], next.enum);
    if (!old.enum) yield `${path} now takes only ${listOf(next.enum)}`;
    else if (dropped.length > 0) yield `${path} no longer takes ${listOf(dropped)}`;
  }
  if (next.items)
    yield* old.items ? inputBreaks(old.items, next.items, `${path}[]`) : [`${path} now restricts its items`];
  if (!next.properties) return;
  if (!old.properties) return yield `${path} now restricts its keys`;
  const [before, after] = [byName(old.properties), byName(next.properties)];
  for (const [name, property] of before) {
    const kept = after.get(name);
    yield* kept ? inputBreaks(property, kept, formatPath(path, [name])) : [`${formatPath(path, [name])} was removed`];
  }
  for (const [name, { required }] of after) {
    if (required && !before.get(name)?.required) yield `${formatPath(path, [name])} is now required`;
  }
}

/** Whatever the old schema promised, the new one must promise. It may add fields. */
function* outputBreaks(old: ValueSchema, next: ValueSchema, path: string): Generator<string> {
  if (!fits(next, old)) return yield `${path} changed from ${old.type} to ${next.type}`;
  if (old.enum && (!next.enum || without(next.enum, old.enum).length > 0)) yield `${path} may now have other values`;
  if (old.items)
    yield* next.items ? outputBreaks(old.items, next.items, `${path}[]`) : [`${path} may now hold any items`];
  const after = byName(next.properties ?? []);
  for (const property of old.properties ?? []) {
    const [kept, at] = [after.get(property.name), formatPath(path, [property.name])];
    if (kept && isAlwaysThere(property) && !isAlwaysThere(kept)) yield `${at} may now be absent`;
    yield* kept ? outputBreaks(property, kept, at) : [`${at} was removed`];
  }
}
