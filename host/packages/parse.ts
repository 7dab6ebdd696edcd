// Manifests and contracts. A long one takes up to a second to parse, so that is done off the application's thread.
import { once } from "node:events";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import type { Contract } from "../../src/formats/contract.ts";
import { Source } from "../../src/formats/document.ts";
import { type Manifest, parseManifest } from "../../src/formats/manifest.ts";
import type { Place } from "../../src/formats/yaml.ts";
import { KiB, type Limits } from "../../src/limits.ts";
import { PACKAGE_ROOT } from "../store/layout.ts";
import { collect, inTurns } from "../store/turns.ts";
import type { PackedPlace, Parsed, ParseOrder } from "./parse-thread.ts";

const PROGRAM = join(PACKAGE_ROOT, "dist", "parse.js");
const SHORT_CHARACTERS = 8 * KiB;
/** With a YAML anchor, a short text can stand for a long one. */
const ANCHOR = /(?:^|[\s[{,:])&[^\s&]/;

const isQuick = (text: string): boolean => text.length <= SHORT_CHARACTERS && !ANCHOR.test(text);

export async function manifestFrom(text: string, file: string, limits: Limits): Promise<Manifest> {
  if (isQuick(text)) return parseManifest(text, file, limits);
  return (await parseInThread({ kind: "manifest", text, file, limits })).value as Manifest;
}

export async function contractFrom(text: string, file: string, limits: Limits): Promise<Contract> {
  if (isQuick(text)) return (await import("../../src/formats/parse-contract.ts")).parseContract(text, file, limits);
  const { value, places } = await parseInThread({ kind: "contract", text, file, limits });
  const source = new Source(file, "INVALID_CONTRACT", () => unpack(JSON.parse(places as string)));
  return { ...value, source } as Contract;
}

function unpack([line, source, keys, children = []]: PackedPlace): Place {
  let unpacked: Place["children"];
  return {
    line,
    source: source ?? undefined,
    get children() {
      unpacked ??= keys && new Map(keys.map((key, at) => [key, unpack(children[at] as PackedPlace)]));
      return unpacked;
    },
  };
}

let last: Promise<unknown> = Promise.resolve();

/** One at a time, since each thread has a heap of its own. */
function parseInThread(order: ParseOrder): Promise<Parsed> {
  const parsing = last.then(async () => {
    // The application's own flags and NODE_OPTIONS could load anything into the thread.
    const thread = new Worker(PROGRAM, { execArgv: [], env: {}, workerData: order });
    const [answer] = (await once(thread, "message")) as [Parsed | { error: ErrorInfo }];
    if ("error" in answer) throw new GloveboxError(answer.error.code, answer.error.message);
    await inTurns(collect(answer.bare, (each) => Object.setPrototypeOf(each, null)));
    return answer;
  });
  last = parsing.then(
    () => {},
    () => {},
  );
  return parsing;
}
