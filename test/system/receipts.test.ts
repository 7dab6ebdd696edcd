import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { csv, errors, IDS } from "../evaluations/support.ts";
import { folder } from "../support/files.ts";
import { cli } from "../support/kernel.ts";

test("cosign verifies a receipt offline, and refuses an edited one", async () => {
  const labels = csv(IDS, () => 0);
  const cwd = folder({
    "labels.csv": labels,
    "perfect.csv": `${labels}\n`,
    "mine.csv": errors(1, 2),
    "other.csv": errors(0, 1),
  });
  const glovebox = (line) => cli([...line.split(" "), "--data-dir", join(cwd, "data")], { cwd });
  await glovebox("evaluations create prices --evaluator eval.regression --target labels=labels.csv");
  await glovebox("evaluations submit prices mine.csv --user ann");
  await glovebox("evaluations submit prices perfect.csv --user bob");
  await glovebox("evaluations close prices");
  expect((await glovebox("evaluations leaderboard prices --receipt receipt.json")).status).toBe(0);
  writeFileSync(join(cwd, "key.pem"), (await glovebox("receipts key --json")).json.public_key);

  const envelope = JSON.parse(readFileSync(join(cwd, "receipt.json"), "utf8"));
  const edited = atob(envelope.payload).replace('"final":{"rmse":2', '"final":{"rmse":0');
  expect(btoa(edited)).not.toBe(envelope.payload);
  writeFileSync(join(cwd, "edited.json"), JSON.stringify({ ...envelope, payload: btoa(edited) }));

  // In a network namespace of its own, so that it can reach nothing.
  const cosign = (receipt, file) => {
    const flags = `--key key.pem --signature ${receipt} --type urn:glovebox:receipt:v1 --insecure-ignore-tlog`;
    const args = ["--map-root-user", "--net", "cosign", "verify-blob-attestation", ...flags.split(" "), file];
    return spawnSync("unshare", args, { cwd, encoding: "utf8", env: { PATH: process.env.PATH, HOME: cwd } });
  };
  expect(cosign("receipt.json", "mine.csv")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("Verified OK"),
  });
  expect(cosign("edited.json", "mine.csv")).toMatchObject({ status: 1, stderr: expect.stringMatching(/signatures/) });
  expect(cosign("receipt.json", "other.csv")).toMatchObject({ status: 1, stderr: expect.stringMatching(/subject/) });

  expect(cosign("receipt.json", "perfect.csv").status).toBe(1);
  const [{ salt }] = (await glovebox("receipts salt receipt.json --json")).json;
  writeFileSync(join(cwd, "salted"), salt + createHash("sha256").update(`${labels}\n`).digest("hex"));
  expect(cosign("receipt.json", "salted").status).toBe(0);
});
