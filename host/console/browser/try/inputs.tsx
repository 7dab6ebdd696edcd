// A field for each input of a schema, and back. The kernel alone judges whether the values fit.

import { messageOf } from "../../../../src/errors.ts";
import { refuseRounding } from "../../../../src/formats/json.ts";
import type { Property } from "../../../../src/formats/schema.ts";
import type { Json } from "../../../../src/values/json.ts";
import { Field } from "../parts/form.tsx";

const choicesOf = ({ type, enum: listed }: Property) => listed ?? (type === "boolean" ? [true, false] : undefined);
const written = (value?: Json) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

export function Input({ property, example }: { property: Property; example?: Json }) {
  const { name, type, description, required } = property;
  const choices = choicesOf(property);
  const isJson = !choices && (type === "array" || type === "object");
  const note = `${type}${isJson ? ", as JSON" : ""}${required ? "" : ", optional"}`;
  const filled = { defaultValue: written(example), placeholder: written(property.default) };
  return (
    <Field label={name} note={note} hint={description}>
      {(labelled) => {
        const control = { ...labelled, name: `input ${name}` };
        if (choices) {
          return (
            <select {...control} required={required}>
              <option value="">{filled.placeholder ? `Default (${filled.placeholder})` : "Not given"}</option>
              {choices.map((choice) => (
                <option key={written(choice)} value={JSON.stringify(choice)} selected={choice === example}>
                  {written(choice)}
                </option>
              ))}
            </select>
          );
        }
        if (type === "string") return <textarea {...control} {...filled} rows={1} spellcheck={false} />;
        if (isJson) return <textarea {...control} {...filled} required={required} rows={3} class="mono" />;
        return <input {...control} {...filled} required={required} type="number" step="any" />;
      }}
    </Field>
  );
}

/** An empty field is left out, unless it is a string that must be given. */
export function readInputs(form: FormData, properties: Property[]): Record<string, unknown> {
  const entries = properties.flatMap((property): [string, unknown][] => {
    const { name, type, required } = property;
    const text = String(form.get(`input ${name}`) ?? "");
    if (type === "string" && !property.enum) return text || required ? [[name, text]] : [];
    if (text.trim() === "") return [];
    refuseRounding(text, name);
    if (type === "number" || type === "integer") return [[name, Number(text)]];
    try {
      return [[name, JSON.parse(text)]];
    } catch (error) {
      throw new Error(`${name} must be JSON, such as ${type === "array" ? "[1, 2]" : '{"a": 1}'}. ${messageOf(error)}`);
    }
  });
  return Object.fromEntries(entries);
}
