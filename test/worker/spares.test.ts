import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, onTestFinished, vi } from "vitest";
import { isResting } from "../../host/jail/index.ts";
import { Kernel } from "../../host/kernel/index.ts";
import { Supervisor } from "../../host/supervisor/index.ts";
import { PluginProcess } from "../../host/supervisor/process.ts";
import { descendantsOf, LIBRARY, stillRunning } from "../containment/processes.ts";
import {
  failure,
  HOLDING,
  instanceOf,
  PATIENTLY,
  processesOf,
  subject,
  subjectFolder,
} from "../containment/support.ts";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { serve } from "../support/server.ts";

/** Every worker spare of this test, taken or not. */
let spares: PluginProcess[];
/** How often the time for one has come. */
let asked: () => number;
beforeEach(() => {
  const warm = vi.spyOn(PluginProcess.prototype, "warm");
  const prepare = vi.spyOn(Supervisor.prototype, "prepareSpare");
  spares = warm.mock.contexts;
  asked = () => prepare.mock.calls.filter(([kind]) => kind).length;
  onTestFinished(() => {
    warm.mockRestore();
    prepare.mockRestore();
  });
});

async function readySpare(number = 0) {
  await expect.poll(() => spares[number]?.starting, PATIENTLY).toBe(false);
  await expect.poll(() => sleep(30).then(() => isResting(spares[number].confined.root())), PATIENTLY).toBe(true);
  return spares[number];
}

const SURROUNDINGS = `
  const [fs, os, threads] = await Promise.all([import("node:fs"), import("node:os"), import("node:worker_threads")]);
  const { env, execArgv } = process;
  const seen = { env: { ...env }, execArgv, root: fs.readdirSync("/"), host: os.hostname(), heap: threads.resourceLimits, thread: threads.threadId };
  return { observations: { ...seen, offset: new Date(0).getTimezoneOffset(), calls: (globalThis.calls = (globalThis.calls ?? 0) + 1) } };`;

for (const permissions of [[], ["network_access"]]) {
  jailTest(`a new scope gets the spare, and finds what a new process has (permissions: [${permissions}])`, async () => {
    const network = permissions.length > 0 ? { network: ["localhost"] } : {};
    const more = { permissions, ...network, config: { timeZone: "Asia/Tokyo" } };
    const { call } = await subject("worker", { look: SURROUNDINGS }, more);
    const first = await call("look", { userId: "ann" });
    expect(first).toMatchObject({ observations: { offset: -540, calls: 1 } });
    const spare = await readySpare();
    expect(processesOf("p")).not.toContain(spare);
    expect((await call("look", { userId: "bob" })).observations).toEqual(first.observations);
    expect(processesOf("p")).toEqual([expect.anything(), spare]);
  });
}

jailTest("a spare's route leads to the gateway of the plugin that takes it", async () => {
  const { host, url, requests } = await serve((_request, response) => response.end());
  const get = `const http = await import("node:http");
    await new Promise((resolve, reject) => http.get("${url}", resolve).on("error", reject));`;
  const manifest = { runtime: "worker", permissions: ["network_access"], network: [host] };
  const kernel = await open();
  const granted = await kernel.plugins.load(subjectFolder("granted", { get }, manifest), {
    grants: [{ permission: "network_access", targets: [host] }],
  });
  const refused = await kernel.plugins.load(subjectFolder("refused", { get }, manifest));
  await instanceOf(granted.call("granted.ping"));

  const first = await readySpare(0);
  expect((await refused.call("refused.get")).error?.message).toMatch(/not granted/);
  expect(processesOf("refused")).toEqual([first]);
  expect(requests).toHaveLength(0);

  const second = await readySpare(1);
  expect((await granted.call("granted.get", {}, { userId: "ann" })).error).toBeUndefined();
  expect(processesOf("granted")).toContain(second);
  expect(requests).toHaveLength(1);
});

jailTest("a spare does not keep the application alive", async () => {
  const online = { runtime: "worker", permissions: ["network_access"], network: ["localhost"] };
  const options = { dataDir: join(folder(), "data"), plugins: [subjectFolder("p", {}, online)] };
  const program = `import { Kernel } from ${JSON.stringify(LIBRARY)};
    await (await Kernel.open(${JSON.stringify(options)})).call("p.ping");
    process.stdin.resume();`;
  const application = spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: ["pipe", 1, 2] });
  onTestFinished(() => void application.kill("SIGKILL"));
  // Three jails of two processes each: the isolates' spare, the scope's and the worker's spare.
  await expect.poll(() => descendantsOf(application.pid), PATIENTLY).toHaveLength(6);
  const started = descendantsOf(application.pid);
  application.stdin.end();
  expect(await once(application, "exit")).toEqual([0, null]);
  await expect.poll(() => stillRunning(started), PATIENTLY).toEqual([]);
});

jailTest("a spare goes to another plugin only if that would start the same process", async () => {
  const { kernel, call } = await subject("worker");
  await instanceOf(call("ping"));
  const spare = await readySpare();
  const others = {
    small: [{ limits: { memory_mb: 64 } }],
    online: [{ permissions: ["network_access"], network: ["localhost"] }],
    eastern: [{}, { config: { timeZone: "Pacific/Chatham" } }],
    same: [{}],
  };
  for (const [id, [manifest, options]] of Object.entries(others)) {
    const handle = await kernel.plugins.load(subjectFolder(id, {}, { runtime: "worker", ...manifest }), options);
    await instanceOf(handle.call(`${id}.ping`));
    expect(processesOf(id).includes(spare)).toBe(id === "same");
  }
});

jailTest("a process that was a spare is held to its plugin's memory limit", async () => {
  const { call } = await subject("worker", HOLDING, { limits: { memory_mb: 64 } });
  await instanceOf(call("ping"));
  const spare = await readySpare();
  expect(await call("hold", { userId: "eve" }, { mb: 200 })).toMatchObject(failure("MEMORY_LIMIT", /64 MiB/));
  expect(spare.ending).toBe(true);
});

jailTest("a spare counts against limits.processes, and gives its place up", async () => {
  const { kernel, call } = await subject("worker", {}, { kernel: { limits: { processes: 2 } } });
  const before = await instanceOf(call("ping"));
  const spare = await readySpare();
  await instanceOf(kernel.call("bystander.ping"));
  await spare.gone;
  expect(await instanceOf(call("ping"))).toBe(before);

  await instanceOf(call("ping", { userId: "ann" }));
  await expect.poll(asked, PATIENTLY).toBe(2);
  expect(spares).toEqual([spare]);
});

jailTest("a spare counts in the total memory, and ends when no one has wanted it for long", async () => {
  const { kernel, call } = await subject("worker", {}, { kernel: { limits: { idleProcessMs: 5_000 } } });
  const { supervisor } = Kernel.coreOf(kernel);
  await instanceOf(call("ping"));
  const spare = await readySpare();
  await processesOf("p")[0].stop();
  expect(supervisor.state().memoryBytes).toBeGreaterThan(16 * 2 ** 20);
  await spare.gone;
  expect(supervisor.state().memoryBytes).toBe(0);
});

jailTest("a spare that has died costs the next scope nothing but the wait", async () => {
  const { call } = await subject("worker");
  await instanceOf(call("ping"));
  process.kill(await (await readySpare()).confined.pid, "SIGKILL");
  await instanceOf(call("ping", { userId: "ann" }));
});

jailTest("closing the kernel ends its spare, and a kernel for one command starts none", async () => {
  const first = await subject("worker");
  await instanceOf(first.call("ping"));
  const spare = await readySpare();
  await first.kernel.close();
  expect(await spare.confined.pid).toBeUndefined();

  const { kernel, call } = await subject("worker");
  Kernel.coreOf(kernel).supervisor.startNoMoreSpares();
  await instanceOf(call("ping"));
  await expect.poll(asked, PATIENTLY).toBe(2);
  expect(spares).toEqual([spare]);
});
