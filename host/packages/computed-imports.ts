import type { Loader, TransformOptions } from "esbuild";
import type { Esbuild } from "./service.ts";

// For require("./" + x) or import(`../${x}`), esbuild lists folders itself, and asks no plugin. So such calls are
// renamed first, by its transform, which has no file system. They then fail when they run, but for built-ins.

export const COMPUTED_REQUIRE = "__glovebox_require";
export const COMPUTED_IMPORT = "__gbim";
/** As long as `import`, like the name above, so that columns stay where the source map has them. */
const MAYBE_IMPORT = "__gbi_";

const LITERAL = String.raw`(?:"[^"\\\n]*"|'[^'\\\n]*'|\x60[^\x60\\\n$]*\x60)`;
const CONDITION = String.raw`(?:[\w$.!=&|<> ]|${LITERAL}){1,200}`;
const CHOICE = String.raw`${CONDITION}\?${LITERAL}:${LITERAL}`;
const LOOSE_MODULE = /\bmodule\b(?!\.exports\b| (?!as\b|satisfies\b)\w)/;
/** May match in comments and strings, which costs only time. */
const SUSPECT = new RegExp(
  [
    String.raw`\brequire\b(?!\(${LITERAL}\))`,
    String.raw`\bimport\b(?!\s*[\w$*{"']|\.meta\b|\(${LITERAL}\))`,
    LOOSE_MODULE.source,
    String.raw`\\u(?:00[67]|\{)`,
  ].join("|"),
);
const PLAIN_REQUIRE = new RegExp(String.raw`(?<![\w$])${COMPUTED_REQUIRE}(?=\((?:${LITERAL}|${CHOICE})\))`, "g");
const OTHER_IMPORT = new RegExp(String.raw`(?<![\w$#])import(?=(?:\.defer|\.source)?\((?!${LITERAL}[,)]))`, "g");

const REQUIRED = new RegExp(
  String.raw`(?<![\w$])${COMPUTED_REQUIRE}\((?:(${LITERAL})|${CONDITION}\?(${LITERAL}):(${LITERAL}))\)`,
  "g",
);

export const HIDE_REQUIRE = { require: COMPUTED_REQUIRE, "module.require": COMPUTED_REQUIRE };

export const PRINT: TransformOptions = {
  sourcemap: "external",
  sourcesContent: false,
  minifyWhitespace: true,
  charset: "utf8",
  legalComments: "none",
  logLevel: "silent",
};

interface Mapped {
  code: string;
  map: string;
}

/** A source as esbuild may safely bundle it. `map` is there if its lines are no longer the author's. */
export async function withoutComputedImports(
  esbuild: Esbuild,
  source: string,
  loader: Loader,
  sourcefile: string,
): Promise<{ contents: string; loader: Loader; map?: string }> {
  const original = withoutOwnMap(source);
  if (!SUSPECT.test(source)) return { contents: original, loader };
  // From here on it is plain JavaScript with no comments, spaces or escaped names, so patterns are reliable.
  const printed = await esbuild.transform(original, { ...PRINT, sourcefile, loader, define: HIDE_REQUIRE });
  // `define` skips the body of a `with`. A bundle is strict code and cannot hold one, so this reports it early.
  if (/\bwith\(/.test(printed.code)) await esbuild.transform(original, { ...PRINT, sourcefile, loader, format: "esm" });
  const { code, map } = await shieldModule(esbuild, await renameImports(esbuild, printed, sourcefile));
  const restored = code.replace(PLAIN_REQUIRE, "require".padEnd(COMPUTED_REQUIRE.length));
  // Still as TypeScript, where re-exporting a type that another file has erased is no error.
  return { contents: withMap({ code: restored, map }), loader: loader.startsWith("ts") ? "ts" : "js", map };
}

/** The paths that are written out in code that was printed with `HIDE_REQUIRE`. */
export function requiredIn(printed: string): string[] {
  const literals = [...printed.matchAll(REQUIRED)].flatMap((match) => match.slice(1).filter(Boolean));
  return [...new Set(literals.map((literal) => literal.slice(1, -1)))];
}

export function withoutOwnMap(source: string): string {
  return withMap({ code: source, map: '{"version":3,"sources":[],"mappings":""}' });
}

/** Only a file's last such comment counts, so this one also keeps esbuild from following the file's own. */
function withMap({ code, map }: Mapped): string {
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(map).toString("base64")}\n`;
}

/** `define` knows code from text, but takes no keyword. So each candidate becomes a name, and the rest change back. */
async function renameImports(esbuild: Esbuild, input: Mapped, sourcefile: string): Promise<Mapped> {
  const marked = input.code.replace(OTHER_IMPORT, MAYBE_IMPORT);
  if (marked === input.code) return input;
  const options = { ...PRINT, sourcefile, define: { [MAYBE_IMPORT]: COMPUTED_IMPORT } };
  const { code, map } = await esbuild.transform(withMap({ code: marked, map: input.map }), options);
  return { code: code.replaceAll(MAYBE_IMPORT, "import"), map };
}

/** esbuild also takes `module["req" + "uire"]` for `require`, unless `module` is a parameter or the file has exports. */
async function shieldModule(esbuild: Esbuild, { code, map }: Mapped): Promise<Mapped> {
  if (!LOOSE_MODULE.test(code) || !/(\.require|\])\)*[(<]/.test(code)) return { code, map };
  const body = code.replace(/^#!.*/, "");
  const wrapped = `(function(module){\n${body}\n}).call(this,typeof module==="object"?module:void 0);`;
  try {
    await esbuild.transform(wrapped, { logLevel: "silent" });
  } catch {
    // Only ES module syntax cannot stand in a function.
    return { code: `${code}\nexport{};`, map };
  }
  const parsed: { mappings: string } = JSON.parse(map);
  return { code: wrapped, map: JSON.stringify({ ...parsed, mappings: `;${parsed.mappings}` }) };
}
