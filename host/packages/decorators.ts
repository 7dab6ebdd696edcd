// Decorators are bundled as the standard ones. One that was written for TypeScript's older kind would be called with
// other arguments, and often do nothing, so it is refused. No tsconfig.json has a say in the code or its digest.
import { KiB } from "../../src/limits.ts";
import { invalidPackage, quoted } from "./refusal.ts";
import type { Esbuild } from "./service.ts";
import { readWithin, type Tree } from "./tree.ts";
import { LANGUAGE } from "./wrapper.ts";

const MAX_TSCONFIG_BYTES = 64 * KiB;
const STRING_OR_COMMENT = /("(?:\\.|[^"\\])*"?)|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;

export function asksForOldDecorators(tree: Tree): boolean {
  const bytes = readWithin(tree, tree.root, "tsconfig.json")?.subarray(0, MAX_TSCONFIG_BYTES);
  return /"experimentalDecorators"\s*:\s*true/.test(new TextDecoder().decode(bytes).replace(STRING_OR_COMMENT, "$1"));
}

export async function refuseDecorators(esbuild: Esbuild, name: string, text: string, loader: "ts" | "tsx") {
  // The build itself reports a file that does not parse.
  const lowered = await esbuild.transform(text, { loader, ...LANGUAGE, logLevel: "silent" }).catch(() => undefined);
  if (!lowered?.code.includes("var __decoratorStart")) return;
  throw invalidPackage(
    `${quoted(name)} has a decorator, and tsconfig.json sets experimentalDecorators, which Glovebox does not apply. ` +
      "Compile the plugin with tsc and make the output its entrypoint, or write standard decorators and remove the setting.",
  );
}
