// Takes the types out of a model's script, with Node's own parser. That is WebAssembly, which is warm in this process
// and would be cold in each script's new isolate. In the kernel, a hostile text could stall it.
import Module, { SourceMap } from "node:module";

/** The engine's Node has it. The types are those of the kernel's older one. */
const { stripTypeScriptTypes } = Module as unknown as { stripTypeScriptTypes(code: string, options?: object): string };

const UNSUPPORTED = "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX";
const SYNTAX_ERRORS = ["ERR_INVALID_TYPESCRIPT_SYNTAX", UNSUPPORTED];
const MAP_MARK = "//# sourceMappingURL=data:application/json;base64,";

let hasOverflowed = false;

/**
 * Gives the inputs for plugins/code, or why the script cannot run. A parser whose stack has overflowed does not get it
 * all back, so `onOverflow` must keep other users' scripts away from this process.
 */
export function compileScript(inputs: string, onOverflow: () => void): string {
  const { source, tools } = JSON.parse(inputs);
  try {
    return JSON.stringify({ tools, ...withoutTypes(`(async function () {${source}\n})`) });
  } catch (thrown) {
    const { code, message, stack } = thrown as NodeJS.ErrnoException;
    if (SYNTAX_ERRORS.includes(String(code))) {
      // The stack starts with the line. The wrapper's last one is none of the script's.
      const line = Math.min(Number(/^:(\d+)/.exec(String(stack))?.[1]), source.split("\n").length);
      return JSON.stringify({ problem: `${line ? `Line ${line}: ` : ""}SyntaxError: ${message}` });
    }
    if (hasOverflowed) process.exit(1);
    hasOverflowed = true;
    onOverflow();
    return JSON.stringify({ problem: "The script is nested too deeply to be read." });
  }
}

/** Types become spaces, so that lines stay as they are. Only the likes of `enum` need code, which moves them. */
function withoutTypes(source: string): { code: string; lines?: number[] } {
  try {
    return { code: stripTypeScriptTypes(source) };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== UNSUPPORTED) throw error;
  }
  const output = stripTypeScriptTypes(source, { mode: "transform", sourceMap: true });
  const at = output.lastIndexOf(MAP_MARK);
  const code = output.slice(0, at);
  const map = new SourceMap(JSON.parse(Buffer.from(output.slice(at + MAP_MARK.length), "base64").toString()));
  const lineOf = (text: string, line: number) =>
    ((map.findEntry(line, text.length) as { originalLine?: number }).originalLine ?? line) + 1;
  return { code, lines: code.split("\n").map(lineOf) };
}
