// From a manifest to the types of its capabilities' calls.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import type { Capability, Manifest } from "../../../src/formats/manifest.ts";
import type { Property, ValueSchema } from "../../../src/formats/schema.ts";
import { isAlwaysThere } from "../../../src/formats/schema.ts";
import { literal, member } from "../../../src/formats/typescript.ts";
import { cannotWrite } from "../../store/files.ts";
import { sha256 } from "../../store/part.ts";
import { pythonTypes } from "./python-types.ts";

const NOTICE = "Made from the manifest by `glovebox types`. Do not edit.";

const TYPESCRIPT = {
  file: "plugin.types.ts",
  header: `// ${NOTICE}`,
  write: typeScriptTypes,
  use: "Use it as definePlugin<Calls>({ … }).",
};
const PYTHON = {
  file: "plugin_types.py",
  header: `# ${NOTICE}`,
  write: pythonTypes,
  use: "Annotate the inputs of execute() with its classes.",
};

export const isPython = (entrypoint: string): boolean => /\.py(:|$)/.test(entrypoint);

export function typesFormat({ entrypoint }: Manifest): typeof TYPESCRIPT {
  return isPython(entrypoint) ? PYTHON : TYPESCRIPT;
}

/** The first line holds a hash of the rest, so that a formatter does not make the file look out of date. */
export function typesOf(manifest: Manifest): string {
  const { header, write } = typesFormat(manifest);
  const body = write(manifest);
  return `${header} ${sha256(body).slice(0, 12)}\n${body}`;
}

/** `foreign` is a file of that name which Glovebox did not write. */
export function stateOfTypes(folder: string, manifest: Manifest): "missing" | "foreign" | "stale" | "current" {
  const file = join(folder, typesFormat(manifest).file);
  if (!existsSync(file)) return "missing";
  const found = readFileSync(file, "utf8").trimStart();
  if (!found.startsWith(typesFormat(manifest).header)) return "foreign";
  return found.startsWith(typesOf(manifest).split("\n", 1).join()) ? "current" : "stale";
}

export function writeTypes(folder: string, manifest: Manifest): string {
  const file = join(folder, typesFormat(manifest).file);
  if (stateOfTypes(folder, manifest) === "foreign") {
    throw new GloveboxError("CONFLICT", `${file} was not made by glovebox types, so it is left alone. Rename it.`);
  }
  try {
    writeFileSync(file, typesOf(manifest));
  } catch (cause) {
    throw cannotWrite(file, cause);
  }
  return file;
}

function typeScriptTypes({ capabilities }: Manifest): string {
  const calls = capabilities.map((capability) => `\n  | ${callOf(capability)}`).join("") || " never";
  return `export type Calls =${calls};\n`;
}

function callOf({ id, inputSchema, jsonSchema, artifactInputs }: Capability): string {
  const indent = "      ";
  const artifacts = Object.entries(artifactInputs).map(([name, { required, description }]) =>
    member(name, `${required ? "" : "?"}: true`, description, `${indent}  `),
  );
  const fields = [
    `capability: ${literal(id)}`,
    `inputs: ${jsonSchema ? "Record<string, unknown>" : objectOf(inputSchema, indent)}`,
    `artifactInputs: ${braced(artifacts, indent)}`,
  ];
  return braced(
    fields.map((field) => `${indent}${field};\n`),
    "    ",
  );
}

function objectOf(properties: Property[], indent: string): string {
  const inner = `${indent}  `;
  const members = properties.map((property) => {
    return member(
      property.name,
      `${isAlwaysThere(property) ? "" : "?"}: ${typeOf(property, inner)}`,
      property.description,
      inner,
    );
  });
  return braced(members, indent);
}

function braced(members: string[], indent: string): string {
  return members.length > 0 ? `{\n${members.join("")}${indent}}` : "Record<never, never>";
}

function typeOf({ type, enum: choices, items, properties }: ValueSchema, indent: string): string {
  if (type === "object") return properties ? objectOf(properties, indent) : "Record<string, unknown>";
  if (type !== "array") return choices ? choices.map(literal).join(" | ") : type === "integer" ? "number" : type;
  const item = items ? typeOf(items, indent) : "unknown";
  return items?.enum ? `(${item})[]` : `${item}[]`;
}
