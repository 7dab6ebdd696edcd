// The application in store-soak.test.ts. It is a program of its own, since the small disk exists only for it.
import { spawnSync } from "node:child_process";
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { Kernel } from "../../dist/index.js";

const [disk, plugin, rounds] = process.argv.slice(2);
const dataDir = join(disk, "data");
const filler = join(disk, "filler");
const kernel = await Kernel.open({ dataDir, plugins: [plugin] });
const outcomes = {};
const faults = [];
let acknowledged = [];
let isFull = false;
let isOver = false;

const count = (outcome) => outcomes[outcome] ?? 0;
async function untilMore(outcome, more) {
  for (const wanted = count(outcome) + more; count(outcome) < wanted; ) await sleep(5);
}

async function use(capability, userId) {
  for (let session = 0; !isOver; session++) {
    const [who, wasFull, madeAt] = [{ userId, sessionId: `${session >> 8}` }, isFull, Date.now()];
    const { error, artifacts } = await kernel.call(capability, {}, who);
    const outcome = `${capability} ${error?.code ?? "ok"}`;
    outcomes[outcome] = count(outcome) + 1;
    if (error && !(capability === "store" && (wasFull || isFull))) faults.push(`${outcome}: ${error.message}`);
    for (const { id } of artifacts) acknowledged.push({ id, who, madeAt });
    await sleep(10);
  }
}

async function fillDisk() {
  isFull = true;
  try {
    for (;;) appendFileSync(filler, Buffer.alloc(1 << 20));
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  }
  await untilMore("store STORE_FAILED", 10);
}

async function freeDisk() {
  rmSync(filler);
  await untilMore("store ok", 50);
  isFull = false;
}

const users = ["a", "b", "c", "d"].flatMap((name) => [use("store", `writer-${name}`), use("read", `reader-${name}`)]);
for (let round = 0; round < Number(rounds); round++) {
  const [userId, began] = [`CANARY-${round}`, Date.now()];
  for (let at = 0; at < 100; at++) await kernel.call("store", {}, { userId });

  const holder = new DatabaseSync(join(dataDir, "store.db"), { timeout: 30_000 });
  holder.exec("BEGIN IMMEDIATE");
  await untilMore("read ok", 200);
  holder.close();
  await untilMore("store ok", 50);

  await fillDisk();
  await kernel.forget({ userId });
  if (spawnSync("grep", ["-rqF", userId, dataDir]).status === 0) faults.push(`${userId} is still on the disk`);
  await freeDisk();

  await fillDisk();
  const { bytes } = await kernel.prune({ olderThan: Date.now() - began });
  if (round > 0 && bytes === 0) faults.push("prune freed nothing");
  await freeDisk();

  // What was stored as the round began may have been pruned with the round before.
  acknowledged = acknowledged.filter(({ madeAt }) => madeAt > began + 100);
  for (const { id, who } of [...acknowledged])
    await kernel.artifacts.read(id, who).catch(() => faults.push(`${id} is lost`));
  faults.push(...(await kernel.verify()).problems);
}
isOver = true;
await Promise.all(users);
console.log(JSON.stringify({ outcomes, faults, ...(await kernel.verify()) }));
await kernel.close();
