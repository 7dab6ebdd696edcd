import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../src/errors.ts";
import { formatBytes, MiB } from "../../src/limits.ts";
import { findWalls, type Walls } from "./find.ts";
import { type LaunchOptions, launch } from "./plugin-process.ts";
import { watchRoute } from "./watch.ts";

export interface WallReport {
  name: string;
  stands: boolean;
  detail: string;
  mend?: string;
}

export interface Diagnosis {
  /** Every wall stands, the jail too. */
  ok: boolean;
  walls: WallReport[];
}

const LIMIT = 32 * MiB;
const TRIAL_TIMEOUT_MS = 30_000;
const ENGINE_FIX = "Run `glovebox setup`, or name another Node 24 in GLOVEBOX_NODE.";

/** Tries each wall for real, with a small program inside it and a file and a server for that to reach for. */
export async function doctor(): Promise<Diagnosis> {
  let walls: Walls;
  try {
    walls = await findWalls({ afresh: true });
  } catch (error) {
    const [detail = "", ...rest] = messageOf(error).split("\n");
    const mend = rest.pop() ?? ENGINE_FIX;
    const untried = { stands: false, detail: "Not tried: it needs the engine." };
    const engine = { name: "engine", stands: false, detail: [detail, ...rest].join("\n"), mend };
    return { ok: false, walls: [engine, ...["isolate", "process", "jail"].map((name) => ({ name, ...untried }))] };
  }
  const { version, node, source } = walls.engine;
  const reports: WallReport[] = [{ name: "engine", stands: true, detail: `Node ${version} at ${node} (${source}).` }];
  const dir = await mkdtemp(join(tmpdir(), "glovebox-doctor-"));
  try {
    await writeFile(join(dir, "canary"), "canary");
    reports.push(await report("isolate", tryIsolate(walls, dir)), await report("process", tryProcess(walls, dir)));
    const noJail = "Isolate plugins run behind the other two walls. Worker plugins and programs are refused.";
    if (walls.jail) reports.push(await report("jail", tryEscape(walls, dir)));
    else reports.push({ name: "jail", stands: false, detail: noJail, mend: walls.jailProblem });
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
  return { ok: reports.every(({ stands }) => stands), walls: reports };
}

function report(name: string, trial: Promise<string>): Promise<WallReport> {
  return trial.then(
    (detail) => ({ name, stands: true, detail }),
    (error) => ({ name, stands: false, detail: messageOf(error), mend: ENGINE_FIX }),
  );
}

/** Runs `code`, which calls `reached` with what it got at. Any such thing is a failure. */
async function probe(walls: Walls, dir: string, code: string, options: Partial<LaunchOptions> = {}) {
  const script = join(dir, "probe.cjs");
  const prelude = `
    const fs = require("node:fs");
    const works = (action) => { try { action(); return true; } catch { return false; } };
    const reached = (things) => fs.writeSync(4, JSON.stringify(Object.keys(things).filter((name) => things[name])));`;
  await writeFile(script, prelude + code);
  const confined = launch(walls, { runtime: "isolate", jailed: walls.jail !== undefined, script, ...options });
  confined.ref();
  let answer = "";
  confined.output.setEncoding("utf8").on("data", (text) => {
    answer += text;
    confined.startWatch(LIMIT);
    confined.setBusy(true);
    confined.input.end("go");
  });
  const timer = setTimeout(() => confined.kill(), TRIAL_TIMEOUT_MS);
  const exit = await confined.exited;
  clearTimeout(timer);
  confined.release();
  if (!answer) throw new Error(`The trial did not run: ${exit.detail}`);
  const reached = JSON.parse(answer) as string[];
  if (reached.length > 0) throw new Error(`The trial reached ${reached.join(", ")}.`);
  return exit;
}

async function tryIsolate(walls: Walls, dir: string): Promise<string> {
  const code = `
    const { Isolate } = require(process.argv[3]);
    const [first, second] = [new Isolate().createContextSync(), new Isolate().createContextSync()];
    first.evalSync("globalThis.mark = 1");
    const has = (name) => second.evalSync("typeof " + name) !== "undefined";
    reached({ "Node's APIs": has("process") || has("require"), "another isolate's state": has("mark") });`;
  await probe(walls, dir, code);
  return "Code in an isolate sees neither Node's APIs nor another isolate's state.";
}

async function tryProcess(walls: Walls, dir: string): Promise<string> {
  const unjailed = `
    reached({
      "environment variables": Object.keys(process.env).length > 0,
      "a file of the host": works(() => fs.readFileSync(${JSON.stringify(join(dir, "canary"))})),
      "another program": works(() => require("node:child_process").spawnSync(process.execPath, ["--version"])),
    });`;
  // Outside the jail, which would hide a failure of this wall.
  await probe(walls, dir, unjailed, { jailed: false });
  const greedy = `
    reached({});
    new (require("node:net").Socket)({ fd: 3 }).on("data", () => {
      globalThis.held = Buffer.alloc(${LIMIT * 3}, 1);
      setTimeout(() => {}, 5000);
    });`;
  const exit = await probe(walls, dir, greedy);
  if (!exit.outOfMemory) throw new Error(`A process passed its memory limit and was not killed for it: ${exit.detail}`);
  const route = watchRoute() === "proc" ? "/proc" : "ps";
  return `Its environment is empty, Node refuses it files and programs, and the watch (${route}) killed it past ${formatBytes(LIMIT)}.`;
}

async function tryEscape(walls: Walls, dir: string): Promise<string> {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  try {
    await once(server, "listening");
    const code = `
      const done = (connected) => {
        reached({
          "a file of the host": works(() => fs.readFileSync(${JSON.stringify(join(dir, "canary"))})),
          "a folder to write to": works(() => fs.accessSync("/", fs.constants.W_OK)),
          "another process": process.pid !== 1,
          "the network": connected,
        });
        process.exit();
      };
      require("node:net").connect(${(server.address() as AddressInfo).port}, "127.0.0.1")
        .on("connect", () => done(true)).on("error", () => done(false));`;
    await probe(walls, dir, code, { nodeFlags: permitEverything(walls) });
    return `${walls.jail?.bwrap}: with Node's own checks off, a process reaches no file, network or process of the host.`;
  } finally {
    server.close();
  }
}

/** Flags that leave Node's permission model with nothing to refuse, so that a refusal is the jail's. */
export function permitEverything({ engine }: Walls): string[] {
  const network = Number.parseInt(engine.version, 10) >= 25 ? ["--allow-net"] : [];
  return ["--allow-fs-read=*", "--allow-fs-write=*", "--allow-child-process", "--allow-worker", ...network];
}
