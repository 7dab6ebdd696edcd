import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { canMount, onSmallDisk } from "../store/support.ts";
import { folder, ROOT } from "../support/files.ts";
import { plugin } from "../support/kernel.ts";

const ROUNDS = Number(process.env.GLOVEBOX_SOAK_ROUNDS ?? 3);
const HANDLERS = {
  read: "",
  store: "return { artifacts: [{ name: ctx.userId, content: (ctx.userId + Math.random()).repeat(100) }] };",
};

test("users are served, and nothing acknowledged is lost, through a held store, a full disk and erasures", {
  timeout: 120_000 + ROUNDS * 60_000,
}, ({ skip }) => {
  skip(!canMount && !process.env.CI, "A small disk needs user namespaces, which this machine forbids.");
  const disk = folder();
  const command = [
    process.execPath,
    `${ROOT}/test/system/store-soak.mjs`,
    disk,
    plugin("acme.a", HANDLERS),
    `${ROUNDS}`,
  ];
  const [program, ...args] = onSmallDisk(disk, command, "96m");
  const { status, stdout, stderr } = spawnSync(program, args, { encoding: "utf8" });
  expect(status, stderr).toBe(0);
  const { outcomes, ...found } = JSON.parse(stdout);
  console.log(outcomes);
  expect(found).toEqual({ faults: [], ok: true, problems: [] });
  expect(Object.keys(outcomes).sort()).toEqual(["read ok", "store STORE_FAILED", "store ok"]);
});
