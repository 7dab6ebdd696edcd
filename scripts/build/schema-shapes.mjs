// Stands in for src/formats/shape.ts while the JSON Schemas are made. Its lists and maps check their members inside
// transforms, where zod cannot describe them. These say the same in plain zod.
import * as z from "zod";
import { matching as checked, ID_PATTERN, name } from "../../src/formats/shape.ts";

export * from "../../src/formats/shape.ts";

/** Keys that are read in a second pass, and what they then hold. */
export const later = new Map();

export const anything = z.unknown();
export const data = z.record(z.string(), z.unknown());
export const id = z.string().regex(ID_PATTERN);
export const refused = () => undefined;
export const list = (item) => z.array(item === anything ? z.lazy(() => later.get("capability")) : item).default([]);
export const table = (item, key = name) => z.record(key, item).default({});
export const shorthand = (field, full) => z.union([full.shape[field], full, z.null()]);
export const matching = (rule, mend) => (rule.flags === "" ? z.string().regex(rule) : checked(rule, mend));

export function fields(shape) {
  const described = Object.entries(shape).flatMap(([key, field]) => {
    if (field === undefined) return [];
    const isLater = field instanceof z.ZodOptional && field.unwrap() === anything && key !== "default";
    const plain = isLater ? z.lazy(() => later.get(key)).optional() : field;
    return [[key, plain]];
  });
  return z.strictObject(Object.fromEntries(described));
}
