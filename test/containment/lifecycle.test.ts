import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { folder } from "../support/files.ts";
import { descendantsOf, LIBRARY, stillRunning } from "./processes.ts";
import { failure, inBothRuntimes, instanceOf, PATIENTLY, processesOf, subject, subjectFolder } from "./support.ts";

const lifecycle = (start = "") => ({
  methods: `async start() { console.log("start " + instance); await sleep(20); ${start} },
    stop() { console.log("stop " + instance); }`,
});

inBothRuntimes("start() and stop() run once for each instance, and scopes share none", async (runtime) => {
  const { kernel, call, logs } = await subject(runtime, {}, lifecycle());
  const burst = (userId) => Promise.all(Array.from({ length: 20 }, () => instanceOf(call("ping", { userId }))));
  const [ann, bob] = await Promise.all([burst("ann"), burst("bob")]);
  await kernel.close();
  expect(ann.filter((instance) => bob.includes(instance))).toEqual([]);
  expect(new Set(logs).size).toBe(logs.length);
  for (const instance of new Set([...ann, ...bob])) {
    expect(logs.filter((line) => line.endsWith(` ${instance}`))).toEqual([`start ${instance}`, `stop ${instance}`]);
  }
});

inBothRuntimes("stop() runs after a failed start(), and the next call gets a new instance", async (runtime) => {
  const { kernel, call, logs } = await subject(runtime, {}, lifecycle('throw new Error("no model");'));
  for (let round = 0; round < 2; round++) {
    expect(await call("ping")).toMatchObject(failure("LOAD_FAILED", /start\(\) failed: no model/));
  }
  await kernel.close();
  expect(logs.map((line) => line.split(" ")[0])).toEqual(["start", "stop", "start", "stop"]);
  expect(new Set(logs).size).toBe(4);
});

inBothRuntimes("an idle process runs stop() and ends, and the next call starts another", async (runtime) => {
  const { call, logs } = await subject(runtime, {}, { ...lifecycle(), kernel: { limits: { idleProcessMs: 200 } } });
  const first = await instanceOf(call("ping"));
  await expect.poll(() => processesOf("p"), PATIENTLY).toEqual([]);
  expect(logs).toContain(`stop ${first}`);
  expect(await instanceOf(call("ping"))).not.toBe(first);
});

inBothRuntimes("close() cancels a spinning call and leaves no process", async (runtime) => {
  const { kernel, begin } = await subject(runtime);
  const { result } = await begin("spin");
  const started = descendantsOf(process.pid);
  await kernel.close();
  expect(await result).toMatchObject(failure("CANCELLED"));
  expect(started).not.toEqual([]);
  expect(stillRunning(started)).toEqual([]);
});

const ENDINGS = {
  "an idle kernel does not keep Node alive": ['await kernel.call("p.ping"); ready();', "", [0, null]],
  "no process stays when the application exits during a call": [
    'kernel.call("p.spin", {}, { onProgress: ready }); process.stdin.on("end", () => process.exit(3));',
    "",
    [3, null],
  ],
  "no process stays when the application is killed during a call": [
    'kernel.call("p.spin", {}, { onProgress: ready });',
    "SIGKILL",
    [null, "SIGKILL"],
  ],
};

for (const [name, [code, signal, exit]] of Object.entries(ENDINGS)) {
  inBothRuntimes(name, async (runtime) => {
    const options = { dataDir: join(folder(), "data"), plugins: [subjectFolder("p", {}, { runtime })] };
    const program = `import { Kernel } from ${JSON.stringify(LIBRARY)};
      const kernel = await Kernel.open(${JSON.stringify(options)});
      const ready = () => console.log("ready");
      process.stdin.resume();
      ${code}`;
    const application = spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: ["pipe", "pipe", 2] });
    onTestFinished(() => void application.kill("SIGKILL"));
    await once(application.stdout, "data");
    const started = descendantsOf(application.pid);
    expect(started).not.toEqual([]);
    if (signal) application.kill(signal);
    else application.stdin.end();
    expect(await once(application, "exit")).toEqual(exit);
    await expect.poll(() => stillRunning(started), { timeout: 10_000 }).toEqual([]);
  });
}
