import { FlattenMap, originalPositionFor, type TraceMap } from "@jridgewell/trace-mapping";
import { KiB } from "../../src/limits.ts";
import { BUNDLE_FILE } from "../../src/protocol/bundle.ts";
import { printable } from "../../src/values/text.ts";
import type { Bundle } from "./bundle.ts";

const MAX_STACK_LENGTH = 64 * KiB;
const MAX_LINE_LENGTH = KiB;
const MAX_FRAMES = 50;
const FRAME = new RegExp(String.raw`^ +at (?:(.*) \(|async )?${BUNDLE_FILE}:([1-9]\d{0,8}):([1-9]\d{0,8})\)?$`);
/** Anything else, such as the labels that bundling gives to modules, is left out. */
const FUNCTION_NAME = /^(?:async |new )?(?:[gs]et )?[\p{ID_Continue}$#.<>]{1,200}(?: \[as [\w$]+\])?$/u;

const maps = new WeakMap<Bundle, TraceMap>();

/** The frames of a raw stack that lie in the plugin's sources, one a line, with no message before them. */
export function mapStack(bundle: Bundle, rawStack: string): string {
  const frames: string[] = [];
  for (const text of rawStack.slice(-MAX_STACK_LENGTH).split("\n")) {
    const match = text.length <= MAX_LINE_LENGTH && FRAME.exec(text);
    if (!match) continue;
    const [, name = "", line, column] = match;
    const at = originalPositionFor(mapOf(bundle), { line: Number(line), column: Number(column) - 1 });
    if (!at.source) continue;
    const place = `${printable(at.source)}:${at.line}:${at.column + 1}`;
    frames.push(FUNCTION_NAME.test(name) ? `    at ${name} (${place})` : `    at ${place}`);
    if (frames.length === MAX_FRAMES) break;
  }
  return frames.join("\n");
}

function mapOf(bundle: Bundle): TraceMap {
  const map = maps.get(bundle) ?? new FlattenMap(bundle.sourceMap);
  maps.set(bundle, map);
  return map;
}
