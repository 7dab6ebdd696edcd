import type { Loader, TransformOptions } from "esbuild";
import type { Esbuild } from "./service.ts";

// For require("./" + x) or import(`../${x}`), esbuild lists folders itself, and asks no plugin. So such calls are
// renamed first, by its transform, which has no file system. They then fail when they run, but for built-ins.

export const COMPUTED_REQUIRE = "__glovebox_require";
export const COMPUTED_IMPORT = "__gbim";
/** As long as `import`, like the name above, so that columns stay where the source map has them. */
const MAYBE_IMPORT = "__gbi_";

const LITERAL = String.raw`(?:"[^"\\\n]*"|'[^'\\\n]*'|\x60[^\x60\\\n$]*\x60)`;
/** May match in comments and strings, which costs only time. */
const SUSPECT = new RegExp(
  [
    String.raw`\brequire\b(?!\(${LITERAL}\))`,
    String.raw`\bimport\b(?!\s*[\w$*{"']|\.meta\b|\(${LITERAL}\))`,
    String.raw`\bmodule\s*\[`,
    String.raw`\\u(?:00[67]|\{)`,
  ].join("|"),
);
const LITERAL_REQUIRE = new RegExp(String.raw`(?<![\w$.])${COMPUTED_REQUIRE}(?=\(${LITERAL}\))`, "g");
const OTHER_IMPORT = new RegExp(String.raw`(?<![\w$#])import(?=(?:\.defer|\.source)?\((?!${LITERAL}[,)]))`, "g");

/** Only a file's last such comment counts, so this one also keeps esbuild from following the file's own. */
function withMap(code: string, map = '{"version":3,"sources":[],"mappings":""}'): string {
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(map).toString("base64")}\n`;
}

/** A source as esbuild may safely bundle it. `map` is there if its lines are no longer the author's. */
export async function withoutComputedImports(
  esbuild: Esbuild,
  source: string,
  loader: Loader,
  sourcefile: string,
): Promise<{ contents: string; loader: Loader; map?: string }> {
  if (!SUSPECT.test(source)) return { contents: withMap(source), loader };
  const options: TransformOptions = {
    sourcefile,
    sourcemap: "external",
    sourcesContent: false,
    minifyWhitespace: true,
    legalComments: "none",
    logLevel: "silent",
  };
  let { code, map } = await esbuild.transform(withMap(source), {
    ...options,
    loader,
    define: { require: COMPUTED_REQUIRE, "module.require": COMPUTED_REQUIRE },
  });
  // `define` knows code from text, but takes no keyword. So each candidate becomes a name, and the rest change back.
  const marked = code.replace(OTHER_IMPORT, MAYBE_IMPORT);
  if (marked !== code) {
    const define = { [MAYBE_IMPORT]: COMPUTED_IMPORT };
    ({ code, map } = await esbuild.transform(withMap(marked, map), { ...options, define }));
    code = code.replaceAll(MAYBE_IMPORT, "import");
  }
  code = code.replace(LITERAL_REQUIRE, "require".padEnd(COMPUTED_REQUIRE.length));
  return { contents: withMap(code, map), loader: "js", map };
}
