import { createRequire } from "node:module";
import { runInThisContext } from "node:vm";
import { openPackage } from "../../host/packages/index.ts";
import { installable } from "../../host/packages/pack.ts";
import { packageOptions } from "../../host/runtimes/index.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { BUNDLE_FILE } from "../../src/protocol/bundle.ts";
import { folder } from "../support/files.ts";

export const MANIFEST = `id: test.plugin
version: 1.0.0
sdk_version: 1
author: Test
description: A plugin under test.
entrypoint: index.ts
capabilities:
  - { id: test.run, description: Runs. }
`;

export const options = (limits = {}) => packageOptions(folder(), { ...DEFAULT_LIMITS, ...limits });

/** What installing stores. */
export const snapshot = async (source, given) => (await installable(source, given)).bytes;

/** A plugin's files, with `prefix` before each name. */
export function plugin(code, more = {}, prefix = "") {
  const files = { "plugin.yaml": MANIFEST, "index.ts": code, ...more };
  return Object.fromEntries(Object.entries(files).map(([name, content]) => [prefix + name, content]));
}

/** An npm package's files in `dir`. */
export function npmPackage(dir, code, json = {}) {
  const name = dir.split("node_modules/").at(-1);
  return { [`${dir}/package.json`]: JSON.stringify({ name, version: "1.0.0", ...json }), [`${dir}/index.js`]: code };
}

export const build = async (source, given = options()) => (await openPackage(source, given)).build();

/** Runs a bundle that the test itself wrote, and gives its default export. */
export async function run(bundle, asked = []) {
  let exported = "never registered";
  await runInThisContext(bundle.code, { filename: BUNDLE_FILE })({
    register(value) {
      exported = value;
    },
    require(name) {
      asked.push(name);
      return createRequire(import.meta.url)(`node:${name}`);
    },
  });
  return exported;
}

export const exportOf = async (source, given = options()) => run(await build(source, given));

export const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error("It was not refused.")),
    (error) => error,
  );
