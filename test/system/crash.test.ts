import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { descendantsOf, LIBRARY, stillRunning } from "../containment/processes.ts";
import { subjectFolder } from "../containment/support.ts";
import { start } from "../store/support.ts";
import { folder } from "../support/files.ts";
import { open } from "../support/kernel.ts";

const KILLS = 50;
const SOUND = { ok: true, problems: [] };

const make = {
  input_schema: { bytes: "integer" },
  body: `const content = new Uint8Array(inputs.bytes);
    content.set(new Uint8Array(Float64Array.of(Math.random()).buffer));
    return { artifacts: [{ name: "new.bin", content }, { name: "same.txt", content: "shared" }] };`,
};

/** The command of an application that opens a kernel and runs `code`. `say` prints a value at once. */
function application(dataDir: string, code: string) {
  const options = { dataDir, plugins: [subjectFolder("p", { make })] };
  const program = `import * as fs from "node:fs";
    import { Kernel } from ${JSON.stringify(LIBRARY)};
    const say = (value) => fs.writeSync(1, JSON.stringify(value) + "\\n");
    say("opening");
    const kernel = await Kernel.open(${JSON.stringify(options)});
    ${code}`;
  return [process.execPath, "--input-type=module", "-e", program];
}

const WRITE_FOR_EVER = `
  const acknowledge = ({ id, sha256 }) => say({ id, sha256 });
  await kernel.call("p.make", { bytes: 8 });
  for (const bytes of [10, 1_200_000]) (async () => {
    for (;;) (await kernel.call("p.make", { bytes })).artifacts.forEach(acknowledge);
  })();
  for (;;) acknowledge(await kernel.artifacts.put({ name: "put.txt", content: String(Math.random()).repeat(500) }));`;

test(`after each of ${KILLS} kills at random moments, the store is sound and no plugin process stays`, async () => {
  const dataDir = join(folder(), "data");
  const command = application(dataDir, WRITE_FOR_EVER);
  const acknowledged = [];
  let processesSeen = 0;
  for (let round = 0; round < KILLS; round++) {
    const { child, spoke, ended } = start(command);
    await spoke;
    // Every fifth kill comes as the kernel opens, the first as it creates the store. The rest come as it writes.
    if (round % 5 > 0) await Promise.race([once(child.stdout, "data"), ended]);
    const started = descendantsOf(child.pid);
    await sleep(Math.random() * (round % 5 > 0 ? 400 : 100));
    child.kill("SIGKILL");
    const { status, lines } = await ended;
    expect(status).toBeNull();
    processesSeen += started.length;
    await expect.poll(() => stillRunning(started), { timeout: 10_000 }).toEqual([]);

    const fresh = lines.slice(1).map((line) => JSON.parse(line));
    acknowledged.push(...fresh);
    const kernel = await open({ dataDir, engine: false });
    expect(await kernel.verify()).toEqual(SOUND);
    const stored = new Map((await kernel.artifacts.list()).map(({ id, sha256 }) => [id, sha256]));
    expect(acknowledged.filter(({ id, sha256 }) => stored.get(id) !== sha256)).toEqual([]);
    for (const { id, sha256 } of fresh.slice(-5)) {
      expect(
        createHash("sha256")
          .update(await kernel.artifacts.read(id))
          .digest("hex"),
      ).toBe(sha256);
    }
    expect(readdirSync(join(dataDir, "tmp")).filter((name) => !name.endsWith(".lock"))).toEqual([]);
    await kernel.close();
  }
  const kernel = await open({ dataDir, engine: false });
  expect(new Set((await kernel.artifacts.list()).map(({ name }) => name))).toEqual(
    new Set(["put.txt", "new.bin", "same.txt"]),
  );
  expect(processesSeen).toBeGreaterThan(KILLS);
  process.stdout.write(`${acknowledged.length} acknowledged artifacts outlived ${KILLS} kills.\n`);
}, 1_200_000);

const onSmallDisk = (dir: string) => ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=6m none "$0" && "$@"', dir];
const canMount = spawnSync("unshare", [...onSmallDisk(folder()).slice(1), "true"]).status === 0;

test("on a full disk, a call gets a clear error, nothing is lost, and freeing space mends it", async ({ skip }) => {
  skip(!canMount && !process.env.CI, "A small disk needs user namespaces, which this machine forbids.");
  const disk = folder();
  const filler = JSON.stringify(join(disk, "filler"));
  const code = `
    const make = async (bytes) => say((await kernel.call("p.make", { bytes })).error ?? "stored");
    await make(1_000);
    await make(8_000_000);
    try { fs.writeFileSync(${filler}, Buffer.alloc(8_000_000)); } catch {}
    await make(1_000);
    say((await kernel.call("p.ping")).success);
    fs.rmSync(${filler});
    await make(1_000);
    say([(await kernel.artifacts.list()).length, await kernel.verify()]);
    await kernel.close();`;
  const { status, lines } = await start([...onSmallDisk(disk), ...application(join(disk, "data"), code)]).ended;
  const full = expect.objectContaining({ code: "STORE_FAILED", message: expect.stringContaining("the disk is full") });
  expect(lines.slice(1).map((line) => JSON.parse(line))).toEqual(["stored", full, full, true, "stored", [4, SOUND]]);
  expect(status).toBe(0);
});
