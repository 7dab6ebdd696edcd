// From a manifest to a TypedDict for each capability's inputs.
import type { Manifest } from "../../../src/formats/manifest.ts";
import type { Property, ValueSchema } from "../../../src/formats/schema.ts";
import { isAlwaysThere } from "../../../src/formats/schema.ts";
import { printable } from "../../../src/values/text.ts";

const SCALARS = { string: "str", number: "float", integer: "int", boolean: "bool" };
const KEYWORDS = new Set(
  `False None True and as assert async await break class continue def del elif else except finally for from global if
  import in is lambda nonlocal not or pass raise return try while with yield`.split(/\s+/),
);

/** Python would rename a name that starts with two underscores. */
const isAttribute = (name: string) => /^(?!__)[A-Za-z_]\w*$/.test(name) && !KEYWORDS.has(name);
const titled = (text: string) =>
  (text.match(/[A-Za-z\d]+/g) ?? []).map((word) => word[0]?.toUpperCase() + word.slice(1));

function literal(value: unknown): string {
  return typeof value === "boolean" ? (value ? "True" : "False") : printable(JSON.stringify(value));
}

/** `words.count` gets `CountInputs`, or `WordsCountInputs` where another capability's id ends the same way. */
export function pythonTypes({ capabilities }: Manifest): string {
  const definitions = new Map<string, string>();

  function define(wanted: string, properties: Property[]): string {
    let name = wanted;
    for (let count = 2; definitions.has(name); count++) name = `${wanted}${count}`;
    definitions.set(name, "");
    const fields = properties.map((property) => {
      const type = typeOf(property, name + titled(property.name).join(""));
      return { ...property, type: isAlwaysThere(property) ? type : `NotRequired[${type}]` };
    });
    const members = fields.map(({ name, type, description }) => {
      return `    ${name}: ${type}\n${description && `    ""${literal(description.replace(/\s+/g, " "))}""\n`}`;
    });
    const entries = fields.map(({ name, type }) => `${literal(name)}: ${literal(type)}`);
    // After the types that it uses.
    definitions.delete(name);
    definitions.set(
      name,
      fields.every((field) => isAttribute(field.name))
        ? `class ${name}(TypedDict):\n${members.join("") || "    pass\n"}`
        : `${name} = TypedDict("${name}", {${entries.join(", ")}})\n`,
    );
    return name;
  }

  function typeOf({ type, enum: choices, items, properties }: ValueSchema, name: string): string {
    if (type === "object") return properties ? define(name, properties) : "dict[str, Any]";
    if (type === "array") return `list[${items ? typeOf(items, name) : "Any"}]`;
    // Literal takes no float.
    return choices && type !== "number" ? `Literal[${choices.map(literal).join(", ")}]` : SCALARS[type];
  }

  const ending = (id: string) => titled(id.replace(/^.*[.:]/, "")).join("");
  for (const { id, inputSchema, jsonSchema } of capabilities) {
    const isPlain =
      /^[A-Z]/.test(ending(id)) && capabilities.filter((each) => ending(each.id) === ending(id)).length === 1;
    const name = `${isPlain ? ending(id) : titled(id).join("")}Inputs`;
    if (jsonSchema) definitions.set(name, `${name} = dict[str, Any]\n`);
    else define(name, inputSchema);
  }
  const body = [...definitions.values()].join("\n\n");
  const uses = (name: string) => new RegExp(`[ ["]${name}[[\\]]`).test(body);
  // Python 3.10 has no NotRequired, and only a type checker reads it.
  const later = uses("NotRequired") ? "\nif TYPE_CHECKING:\n    from typing_extensions import NotRequired\n" : "";
  const names = [...(later ? ["TYPE_CHECKING"] : []), ...["Any", "Literal"].filter(uses), "TypedDict"];
  return body && `from __future__ import annotations\n\nfrom typing import ${names.join(", ")}\n${later}\n\n${body}`;
}
