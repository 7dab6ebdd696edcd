// The least that such work can cost, with no Glovebox.
import { execFile } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { requireRight } from "../harness/questions.mjs";
import { inTurn, timed } from "../harness/timing.mjs";

export function bareIsolate({ gapMs }) {
  const ivm = createRequire(import.meta.url)(process.env.BENCH_ISOLATED_VM);
  const make = () => {
    const isolate = new ivm.Isolate({ memoryLimit: 256 });
    return { isolate, context: isolate.createContextSync() };
  };
  const check = ({ isolate, context }) => {
    const answer = context.evalSync("6 * 7");
    requireRight(answer === 42, answer);
    isolate.dispose();
  };
  return { round: (ms) => inTurn(() => timed(make, check), ms, gapMs) };
}

export function bareNode() {
  const start = () => promisify(execFile)(process.execPath, ["-e", "0"]);
  return { round: (ms) => inTurn(() => timed(start, ({ stderr }) => requireRight(stderr === "", stderr)), ms) };
}

export async function sha256({ bytes, quickBytes, isQuick }) {
  const content = randomBytes(isQuick ? quickBytes : bytes);
  const expected = Buffer.from(await crypto.subtle.digest("SHA-256", content));
  const hash = () => createHash("sha256").update(content).digest();
  return { round: (ms) => inTurn(() => timed(hash, (digest) => requireRight(expected.equals(digest), digest)), ms) };
}
