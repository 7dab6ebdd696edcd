import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../host/store/index.ts";
import { npmPackage } from "../packages/support.ts";
import { folder } from "../support/files.ts";
import { cli } from "../support/kernel.ts";
import { ID, release } from "./support.ts";

const ASKS = {
  permissions: ["network_access"],
  network: ["a.example"],
  secrets: { apiKey: { hosts: ["a.example"], header: "Authorization" } },
};

function commandLine() {
  const cwd = folder();
  const dataDir = join(cwd, "data");
  const run = (line, input = "") => cli([...line.split(" "), "--data-dir", dataDir], { cwd, input });
  return { cwd, dataDir, run };
}

test("an author packs a plugin, and an operator installs, grants and updates it", async () => {
  const { cwd, dataDir, run } = commandLine();
  const files = { ...npmPackage("node_modules/two", "module.exports = 2"), ".env": "CANARY" };
  const dir = folder(
    release("1.0.0", { ...ASKS, files, top: 'import two from "two";' }, "if (two !== 2) throw 0;").files,
  );
  const { json: packed } = await run(`pack ${dir} --json`);
  expect(readFileSync(join(cwd, "acme.echo-1.0.0.zip"), "latin1")).not.toContain("CANARY");
  const { stdout } = await run(`plugins install ${packed.file}`);
  expect(stdout).toContain(packed.digest);
  expect(stdout).toContain("exchange data with these hosts: a.example");
  expect((await run(`plugins enable ${ID}`)).stdout).toContain(`glovebox secrets set ${ID} apiKey`);
  expect((await run("call echo.say --json")).json.observations).toEqual({ version: "1.0.0" });
  await run(`plugins grant ${ID} network_access a.example --user ann`);
  expect((await run(`secrets set ${ID} apiKey`, "\uFEFFCANARY\r\n")).stdout).not.toContain("CANARY");

  const update = await run(
    `plugins install ${folder(release("1.1.0", { ...ASKS, network: ["a.example", "b.example"] }).files)}`,
  );
  expect(update.stdout).toContain("added\thosts\tb.example");
  const { json: enabled } = await run(`plugins enable ${ID} --keep-authority --json`);
  expect((await run(`plugins show ${ID} --json`)).json).toMatchObject({
    ...{ version: "1.1.0", status: "enabled", calls: 1, previous_version: "1.0.0" },
    grants: [{ permission: "network_access", targets: ["a.example"], user_id: "ann" }],
    secrets: [{ name: "apiKey", is_set: true }],
  });
  const store = await Store.open(dataDir);
  expect(store.decisions.get(enabled).secrets.get("apiKey")).toBe("CANARY");
  await store.close();
}, 120_000);

test("a plugin's text can neither steer the terminal nor forge a line", async () => {
  const { run } = commandLine();
  const text = "x\u001b[2J\u009b\r\nIt asks for nothing.";
  const dir = folder(release("1.0.0", { ...ASKS, description: text, author: text, deprecated: text }).files);
  for (const command of [`install ${dir}`, `show ${ID}`]) {
    const { stdout } = await run(`plugins ${command}`);
    expect(stdout).toContain("[2J");
    for (const obeyed of ["\u001b", "\u009b", "\r", "\nIt asks for nothing."]) expect(stdout).not.toContain(obeyed);
  }
});
