// A stand-in for a plugin process, which says whatever a test tells it to.
import { closeSync, openSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Transform } from "node:stream";
import { setImmediate as turn } from "node:timers/promises";
import { Packr } from "msgpackr";
import { Supervisor } from "../../host/supervisor/index.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { FrameReader } from "../../src/protocol/frames.ts";
import { checksum, FRAMES_AT, OFFSET_AT } from "../../src/protocol/journal.ts";
import { CALL, DECLINED, ENTER, HELLO, PING, PONG, RETURNED, STOP, TO_PROCESS } from "../../src/protocol/messages.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { folder } from "../support/files.ts";

const packr = new Packr({ useRecords: false });
const journals = folder();
let peers = 0;

export function framed(body: Uint8Array | number[], length = body.length) {
  const prefix = Buffer.alloc(4);
  prefix.writeUInt32BE(length);
  return Buffer.concat([prefix, Uint8Array.from(body)]);
}

export const frame = (message: unknown) => framed(packr.pack(message));

export class Peer {
  /** Like a pipe, it has taken its own copy once a write is done. */
  input = new Transform({ transform: (chunk, _encoding, done) => done(null, Buffer.from(chunk)) });
  output = new PassThrough();
  journalFd = openSync(join(journals, `${peers++ % 1000}`), "w+");
  exited = new Promise((resolve) => this.output.on("end", () => resolve({ outOfMemory: false, detail: "ended" })));
  killed = false;
  heard = [];
  written = 0;
  /** Every call that it has been sent. */
  calls = [];

  /** An honest one answers each call with its inputs. */
  constructor(honest: boolean) {
    const reader = new FrameReader(TO_PROCESS, 2 ** 30, (message) => {
      this.heard.push(message);
      if (message[0] === STOP) this.kill();
      if (message[0] === PING && honest) queueMicrotask(() => this.say([PONG]));
      if (message[0] !== CALL) return;
      const [, call, , , inputs] = message;
      this.calls.push({ call, inputs });
      if (honest) queueMicrotask(() => this.#echo(call, inputs));
    });
    this.input.on("data", (chunk) => reader.push(chunk));
    this.say([HELLO]);
  }

  #echo(call: number, inputs: string) {
    this.say([ENTER, call], call > this.fence ? [RETURNED, call, inputs] : [DECLINED, call]);
  }

  get fence() {
    const bytes = Buffer.alloc(4);
    if (!this.killed) readSync(this.journalFd, bytes, 0, 4, 0);
    return bytes.readUInt32LE();
  }

  write(bytes: Uint8Array) {
    this.written += bytes.length;
    return this.killed || this.output.write(bytes);
  }

  say(...messages: unknown[]) {
    return this.write(Buffer.concat(messages.map(frame)));
  }

  /** Saves bytes in the journal, as the next ones of its stream unless a lie says otherwise. */
  save(bytes: Buffer, { offset = this.written, length = bytes.length, sum = undefined } = {}) {
    const header = Buffer.alloc(FRAMES_AT - OFFSET_AT);
    header.writeDoubleBE(offset);
    header.writeUInt32BE(length, 8);
    header.writeUInt32BE(sum ?? checksum(offset, bytes, 0, bytes.length), 12);
    if (!this.killed)
      writeSync(this.journalFd, Buffer.concat([header, bytes]), 0, header.length + bytes.length, OFFSET_AT);
  }

  kill() {
    if (!this.killed) this.output.end();
    this.killed = true;
  }

  release() {
    closeSync(this.journalFd);
  }

  startWatch() {}
  setMemoryLimit() {}
  setBusy() {}
  cpuMs() {}
  countIn() {}
  setKillRank() {}
  growthBytes = () => 0;
}

/** A real supervisor whose first process is the test's to speak for. All later ones are honest. */
export function stage(limits = {}) {
  const peer = new Peer(false);
  const unlaunched = [peer];
  const supervisor = new Supervisor(() => unlaunched.pop() ?? new Peer(true), { ...DEFAULT_LIMITS, ...limits });
  const poolOf = (id) =>
    supervisor.open({ id, runtime: "isolate", code: "", config: {}, memoryMb: 64, priority: 1, log() {} });
  const pool = poolOf("hostile");

  function run(userId: string, { to = pool, timeoutMs = 20_000, request = () => ({}), inputs = `for ${userId}` } = {}) {
    const controller = new AbortController();
    const seen = { logs: [], progress: [], requests: 0 };
    const handler = {
      request() {
        seen.requests++;
        return request();
      },
      log: (_level, text) => seen.logs.push(text),
      progress: (fraction) => seen.progress.push(fraction),
      waitedMs: 0,
    };
    const task = {
      scope: scopeOf({ userId }),
      head: "[]",
      inputs,
      timeoutMs,
      signal: controller.signal,
      handler,
      restart: () => (seen.requests === 0 ? handler : undefined),
    };
    return { outcome: to.run(task), seen, cancel: () => controller.abort() };
  }

  /** Waits until the peer has been sent that many calls. */
  async function sent(count: number) {
    while (peer.calls.length < count) await turn();
  }

  /** Brings the deadline of every call that the peer holds to now. */
  function expire() {
    for (const { call } of pool.processes[0].inFlight.all()) call.deadline = 0;
  }

  return { peer, supervisor, poolOf, run, sent, expire };
}
