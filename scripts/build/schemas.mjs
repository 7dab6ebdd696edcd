// JSON Schemas for editors, made from the zod shapes that read manifests and contracts.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ROOT } from "../install.mjs";
import { evaluate } from "./evaluate.mjs";

const ENTRY = `
  export { later } from "./scripts/build/schema-shapes.mjs";
  export { MANIFEST } from "./src/formats/manifest-shape.ts";
  export { CONTRACT } from "./src/formats/contract-shape.ts";
  export { CAPABILITY } from "./src/formats/capability.ts";
  export { ITEM, LISTED, MAPPED } from "./src/formats/properties.ts";`;

const describable = {
  name: "describable",
  setup(build) {
    build.onResolve({ filter: /^\.\/shape\.ts$/ }, () => ({ path: join(ROOT, "scripts/build/schema-shapes.mjs") }));
    // Their shapes are private to them.
    build.onLoad({ filter: /formats[\\/](capability|properties)\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replace(/^const /gm, "export const "),
      loader: "ts",
    }));
  },
};

export async function buildSchemas() {
  const { later, MANIFEST, CONTRACT, CAPABILITY, ITEM, LISTED, MAPPED } = await evaluate(ENTRY, [describable]);
  const z = createRequire(import.meta.url)("zod");

  const properties = z.union([z.array(LISTED), z.record(z.string(), MAPPED)]);
  for (const key of ["input_schema", "output_schema", "properties"]) later.set(key, properties);
  later.set("items", ITEM).set("capability", CAPABILITY);

  mkdirSync(join(ROOT, "dist/schemas"), { recursive: true });
  for (const [name, shape] of Object.entries({ manifest: MANIFEST, contract: CONTRACT })) {
    const schema = z.toJSONSchema(shape, { target: "draft-7", io: "input", unrepresentable: "any" });
    const text = JSON.stringify({ title: `Glovebox ${name}`, ...schema }, null, 2);
    writeFileSync(join(ROOT, `dist/schemas/${name}.json`), `${text}\n`);
  }
}
