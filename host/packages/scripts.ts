// Node runs CommonJS in sloppy mode unless it asks otherwise, and old packages depend on that. esbuild's bundle is
// strict throughout. So such a file's code stands beside the bundle, and esbuild gets a stub that links its imports.
import type { SectionedSourceMap } from "@jridgewell/trace-mapping";
import { COMPUTED_REQUIRE, HIDE_REQUIRE, PRINT, requiredIn, withoutOwnMap } from "./computed-imports.ts";
import type { Esbuild } from "./service.ts";
import { DEFINES, LANGUAGE, SCRIPTS } from "./wrapper.ts";

export interface Script {
  label: string;
  /** As stacks show it. */
  name: string;
  code: string;
  map: string;
}

const HEAD = `function(exports,module,require,${COMPUTED_REQUIRE}){`;

const ASKS_FOR_STRICT = /^(?:\s|\/\/[^\n]*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*["']use strict["']/;
const HEADER_LENGTH = 4096;
const PLAINLY_A_MODULE = /^(?:import|export)(?: \w+ |\s?[{*"'])/m;
const MAYBE_A_MODULE = /\b(?:import|export|await|(?:let|const|class) (?:exports|module|require))\b/;

/** Gives nothing for code that is strict anyway, or that has an `import()`, which only the bundler can link. */
export async function printScript(esbuild: Esbuild, source: string): Promise<Pick<Script, "code" | "map"> | undefined> {
  if (ASKS_FOR_STRICT.test(source.slice(0, HEADER_LENGTH)) || PLAINLY_A_MODULE.test(source)) return undefined;
  try {
    const options = { ...PRINT, ...LANGUAGE, define: { ...DEFINES, ...HIDE_REQUIRE } };
    const { code, map } = await esbuild.transform(withoutOwnMap(source.replace(/^#!/, "//")), options);
    if (/(?<![\w$.])import\(/.test(code)) return undefined;
    if (MAYBE_A_MODULE.test(code)) await esbuild.transform(`(${HEAD}${code}})`, { logLevel: "silent" });
    return { code, map };
  } catch {
    // It is an ES module, or has a fault that the bundler will report.
    return undefined;
  }
}

/** The `try` lets a missing file fail when it is required, as in Node. */
export function stubOf({ label, code }: Script): string {
  const cases = requiredIn(code)
    .map((specifier) => JSON.stringify(specifier))
    .map((literal) => `case ${literal}: return require(${literal});`);
  return `const load = (name) => {
    try { switch (name) { ${cases.join(" ")} } } catch (error) { throw error; }
    return ${COMPUTED_REQUIRE}(name);
  };
  ${SCRIPTS}[${JSON.stringify(label)}].call(exports, exports, module, load, load);`;
}

/** Calls the bundle's outer function with its scripts. The source map gets a section for each. */
export function withScripts(code: string, map: object, scripts: Script[]): { code: string; sourceMap: string } {
  const parts = [`${code}({`];
  const sections = [{ offset: { line: 0, column: 0 }, map }] as SectionedSourceMap["sections"];
  let line = countLines(code);
  for (const script of scripts) {
    parts.push(`[${JSON.stringify(script.label)}]:${HEAD}`, script.code, "},");
    sections.push({
      offset: { line: line + 1, column: 0 },
      map: { ...JSON.parse(script.map), sources: [script.name] },
    });
    line += countLines(script.code) + 2;
  }
  return {
    code: `${parts.join("\n")}})`,
    sourceMap: JSON.stringify(scripts.length > 0 ? { version: 3, sections } : map),
  };
}

function countLines(text: string): number {
  return (text.match(/\r\n|[\n\r\u2028\u2029]/g)?.length ?? 0) + 1;
}
