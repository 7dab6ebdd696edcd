import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../install.mjs";

function licenceOf(folder) {
  const read = (file) => readFileSync(join(ROOT, folder, file), "utf8");
  const { name, version, license } = JSON.parse(read("package.json"));
  const file = readdirSync(join(ROOT, folder)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} is bundled into dist/, but has no licence text to ship with it.`);
  return `${name} ${version} (${license})\n\n${read(file).trim()}\n`;
}

/** Ships in `dir` the licence of each package that one of `inputs` is in. All paths are from the project's root. */
export function writeLicences(dir, inputs, heading = "This folder holds code from these packages.") {
  const folders = inputs.flatMap((file) => file.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  const texts = [...new Set(folders)].sort().map(licenceOf);
  mkdirSync(join(ROOT, dir), { recursive: true });
  writeFileSync(join(ROOT, dir, "THIRD_PARTY_LICENSES"), [`${heading}\n`, ...texts].join(`\n${"-".repeat(80)}\n\n`));
}
