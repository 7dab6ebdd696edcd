import type { CheckedResult } from "../../src/formats/result.ts";
import type { LogLine } from "../../src/values/result.ts";
import { cut } from "../../src/values/text.ts";
import { type Bundle, mapStack } from "../packages/index.ts";

const MAX_DETAIL_BYTES = 64 * 1024;

/** What a sealed call said. It may quote the targets. */
export function describeForOperator(
  { error, observations }: Pick<CheckedResult, "error" | "observations">,
  logs: LogLine[],
  bundle: Bundle,
): string | undefined {
  const lines = [
    ...(error ? [`${error.pluginCode ?? error.code}: ${error.message}`] : []),
    ...(error?.stack ? [mapStack(bundle, error.stack)] : []),
    ...(Object.keys(observations).length > 0 ? [`observations: ${JSON.stringify(observations)}`] : []),
    ...logs.map(({ level, message }) => `${level}: ${message}`),
  ];
  return lines.length > 0 ? cut(lines.join("\n"), MAX_DETAIL_BYTES) : undefined;
}
