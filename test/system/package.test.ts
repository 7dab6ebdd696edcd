import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";

const run = (cwd, program, args) => promisify(execFile)(program, args, { cwd });

test("the tarball, installed in an empty folder, runs the penguins", async () => {
  // From a copy, since packing builds dist/ anew and other tests are using it.
  const copy = folder();
  await run(ROOT, "sh", ["-c", 'git ls-files -zco --exclude-standard | tar -c --null -T - | tar -x -C "$0"', copy]);
  await run(copy, "ln", ["-s", join(ROOT, "node_modules")]);
  const [{ filename }] = JSON.parse((await run(copy, "npm", ["pack", "--json"])).stdout);

  const project = folder({ "package.json": "{}" });
  await run(project, "npm", ["install", "--no-audit", "--no-fund", join(copy, filename)]);
  const contract = "node_modules/glovebox/examples/penguins/contract.yaml";
  const { stdout } = await run(project, "npx", ["glovebox", "run", contract, "--json", "--data-dir", "data"]);
  expect(JSON.parse(stdout)).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.9884 } });
});
