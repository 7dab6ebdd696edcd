import { readFileSync } from "node:fs";
import { join } from "node:path";
import evaluator from "../../plugins/eval/index.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { ROOT } from "../support/files.ts";

export const read = (path) => readFileSync(join(ROOT, path), "utf8");
export const manifestOf = (dir) => parseManifest(read(`${dir}/plugin.yaml`), "plugin.yaml", DEFAULT_LIMITS);

export function artifact(content, name = "file.csv") {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  return { id: "a1", name, visibility: "research", size: bytes.length, bytes: async () => bytes };
}

export const execute = (capability, labels, predictions) =>
  evaluator.execute(
    capability,
    {},
    { resolvedArtifacts: { predictions }, evaluation: { id: "e", targets: { labels } } },
  );

export const classify = (labels, predicted) => execute("eval.classification", artifact(labels), artifact(predicted));
export const regress = (labels, predicted) => execute("eval.regression", artifact(labels), artifact(predicted));

/** A file with the ids 1, 2, 3… */
export const csv = (values, separator = ",") =>
  [`id${separator}y`, ...values.map((value, row) => `${row + 1}${separator}${value}`), ""].join("\n");
