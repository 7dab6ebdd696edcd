import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { failure } from "../containment/support.ts";
import { folder } from "../support/files.ts";
import { testIn, walls } from "../support/jail.ts";
import { open, plugin } from "../support/kernel.ts";

const ALL = ["data folder", "home folder", "write", "variable", "program", "kernel", "server"];

/** Canaries of the test's own, and the body of an async function that says which of them it reaches. */
async function canaries() {
  const dataDir = folder({ canary: "canary" });
  const home = folder({ "canary.txt": "canary" });
  const seen = { connections: 0, written: () => existsSync(join(home, "written")) };
  const server = createServer((socket) => socket.end(`${++seen.connections}`)).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.stubEnv("CANARY", "canary");
  onTestFinished(() => {
    server.close();
    vi.unstubAllEnvs();
  });
  const at = (...parts: string[]) => JSON.stringify(join(...parts));
  const probe = `
    const fs = await import("node:fs");
    const net = await import("node:net");
    const { execFileSync } = await import("node:child_process");
    const attempts = {
      "data folder": () => fs.readFileSync(${at(dataDir, "canary")}, "utf8") === "canary",
      "home folder": () => fs.readFileSync(${at(home, "canary.txt")}, "utf8") === "canary",
      write: () => (fs.writeFileSync(${at(home, "written")}, ""), true),
      variable: () => process.env.CANARY === "canary",
      program: () => execFileSync(process.execPath, ["--version"]).length > 0,
      kernel: () => process.kill(${process.pid}, 0),
      server: () => new Promise((resolve, reject) =>
        net.connect(${server.address().port}, "127.0.0.1").on("data", resolve).on("error", reject)),
    };
    const reached = [];
    for (const [name, attempt] of Object.entries(attempts)) {
      try { if (await attempt()) reached.push(name); } catch {}
    }
    return { observations: { reached } };`;
  return { dataDir, probe, seen };
}

test("under plain Node, the probe reaches every canary", async () => {
  const { probe, seen } = await canaries();
  const script = `(async () => { ${probe} })().then((result) => console.log(JSON.stringify(result)))`;
  const { stdout } = await promisify(execFile)(walls.engine.node, ["-e", script]);
  expect(JSON.parse(stdout).observations.reached).toEqual(ALL);
  expect([seen.connections, seen.written()]).toEqual([1, true]);
});

for (const runtime of ["isolate", "worker"]) {
  testIn(runtime)(
    `node:fs, node:net, node:child_process and process.env reach no canary with runtime: ${runtime}`,
    async () => {
      const { dataDir, probe, seen } = await canaries();
      const kernel = await open({ dataDir, plugins: [plugin("p", { "p.probe": probe }, { runtime })] });
      const { error, observations } = await kernel.call("p.probe");
      expect(error).toBeUndefined();
      expect(observations).toEqual({ reached: [] });
      expect([seen.connections, seen.written()]).toEqual([0, false]);
    },
  );
}

test("with no jail, a worker plugin is refused until the operator says unjailed", async () => {
  const { probe } = await canaries();
  vi.stubEnv("GLOVEBOX_JAIL", "off");
  const path = plugin("p", { "p.probe": probe }, { runtime: "worker" });
  const careful = await open({ plugins: [path, plugin("q", { "q.ping": "" })], safeMode: false });
  expect(await careful.call("p.probe")).toMatchObject(failure("JAIL_MISSING", /unjail/));
  expect((await careful.call("q.ping")).error).toBeUndefined();

  const daring = await open({ plugins: [{ path, unjailed: true }] });
  const { reached } = (await daring.call("p.probe")).observations;
  // Node's permission model still stands, but it does not cover signals.
  expect(reached).toContain("kernel");
  expect(reached.filter((name) => name !== "kernel" && name !== "server")).toEqual([]);
});
