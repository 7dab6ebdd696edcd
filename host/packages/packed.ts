import { isUtf8 } from "node:buffer";
import { z } from "zod";
import type { Manifest } from "../../src/formats/manifest.ts";
import { FORMATS, flatten, type Graph, importKey, type Module, type ModuleSource } from "./modules.ts";
import { nameProblem } from "./names.ts";
import { boundedJson, invalidPackage, quoted } from "./refusal.ts";
import { readWithin, type Tree } from "./tree.ts";

/**
 * All the code of a packed plugin: each source that it reaches, and where each import leads. It is bundled like
 * any other code, so nothing in it has to be believed, and the digest and stacks are those of the author's folder.
 */
export const PACKED_CODE = "plugin.code.json";
export const PACKED_LICENSES = "THIRD-PARTY-LICENSES.txt";

export interface PackedModules extends ModuleSource {
  /** Of the manifest's `npm:` dependencies, as they were when it was packed. */
  versions: Record<string, string>;
}

const shape = () =>
  z.strictObject({
    versions: z.record(z.string(), z.string()),
    modules: z
      .array(
        z.strictObject({
          name: z.string().refine((name) => nameProblem(name) === undefined),
          format: z.enum(FORMATS),
          esm: z.boolean(),
          pure: z.boolean(),
          imports: z.record(
            z.string(),
            z.union([z.int().nonnegative(), z.literal("empty"), z.strictObject({ builtin: z.string() })]),
          ),
          encoding: z.enum(["utf8", "base64"]),
          content: z.string(),
        }),
      )
      .min(1),
  });

export function writePacked(graph: Graph, versions: Record<string, string>): Uint8Array {
  const modules = flatten(graph).map(({ content, ...module }) => {
    const encoding = isUtf8(content) ? "utf8" : "base64";
    return { ...module, encoding, content: Buffer.from(content).toString(encoding) };
  });
  return Buffer.from(JSON.stringify({ versions, modules }, null, 1));
}

/** Nothing where the plugin is not a packed one. */
export function readPacked(tree: Tree, manifest: Manifest): PackedModules | undefined {
  const bytes = readWithin(tree, tree.root, PACKED_CODE);
  if (!bytes) return undefined;
  const { versions, modules: written } = parse(bytes);
  const imports = new Map(
    written.map(({ imports, encoding, content, ...rest }) => [
      { ...rest, content: Buffer.from(content, encoding) } as Module,
      imports,
    ]),
  );
  const modules = [...imports.keys()];
  const entry = modules[0] as Module;
  // Otherwise a reviewer would read one file while another runs.
  const beside = readWithin(tree, tree.root, manifest.entrypoint);
  if (beside && Buffer.compare(beside, entry.content) !== 0) {
    throw invalidPackage(`${PACKED_CODE} and ${quoted(manifest.entrypoint)} hold different code. Remove one.`);
  }
  return {
    versions,
    entry: () => entry,
    follow(from, request) {
      const target = imports.get(from)?.[importKey(request)];
      return typeof target === "number" ? modules[target] : target;
    },
  };
}

function parse(bytes: Uint8Array) {
  const text = boundedJson(bytes, PACKED_CODE);
  try {
    return shape().parse(JSON.parse(text));
  } catch {
    throw invalidPackage(`${PACKED_CODE} is damaged. Make the package again with glovebox pack.`);
  }
}
