// The program of a plugin process: `node process.cjs RUNTIME ISOLATED_VM_PATH`.
import { createRequire } from "node:module";
import { Socket, type SocketConstructorOpts } from "node:net";
import { availableParallelism } from "node:os";
import type { ErrorCode } from "../../src/errors.ts";
import { GiB, KiB } from "../../src/limits.ts";
import { FrameReader } from "../../src/protocol/frames.ts";
import {
  CALL,
  CANCEL,
  HELLO,
  LOAD,
  PING,
  PONG,
  REPLY,
  STOP,
  TO_PROCESS,
  type ToProcess,
  TRIM,
  WARM,
} from "../../src/protocol/messages.ts";
import { CHUNK_BYTES, type Setup } from "../../src/protocol/payloads.ts";
import { Poller } from "../../src/protocol/poller.ts";
import { handOver } from "../route/hand-over.ts";
import { Outbox } from "./outbox.ts";
import { Reporter } from "./reporter.ts";
import type { Runtime, RuntimeModule } from "./runtime.ts";

const INPUT_FD = 3;
const hasRoute = process.send !== undefined;

const { prepare, warm, BUSY_THREADS = 1 }: RuntimeModule = createRequire(__filename)(`./${process.argv[2]}/runtime.js`);
const loadPlugin = prepare();
// The kernel polls too. With no core left for it, polling would keep the thread that has work waiting.
const poller = availableParallelism() > BUSY_THREADS ? new Poller(setImmediate) : undefined;
const outbox = new Outbox(() => poller?.expect());
let runtime: Runtime | undefined;
let reporter: Reporter | undefined;

function beginCall(call: number, scope: number, head: string, inputs: string): void {
  const begin = () => {
    if (reporter?.begin(call)) runtime?.begin(call, scope, head, inputs);
  };
  if (runtime?.admit) runtime.admit(begin);
  else begin();
}

/** A spare process learns its zone only now. Node passes TZ on to ICU, which every isolate and thread asks. */
function setEnvironment(timeZone: string): void {
  Object.assign(process.env, { TZ: timeZone, HOME: "/" });
}

function receive(message: ToProcess): void {
  switch (message[0]) {
    case WARM: {
      const { memoryMb, timeZone }: Pick<Setup, "memoryMb" | "timeZone"> = JSON.parse(message[1]);
      setEnvironment(timeZone);
      warm?.(memoryMb);
      break;
    }
    case LOAD: {
      const setup: Setup = { ...JSON.parse(message[1]), hasRoute };
      setEnvironment(setup.timeZone);
      reporter = new Reporter(outbox, setup.limits);
      runtime = loadPlugin(setup, message[2], reporter);
      break;
    }
    case CALL:
      beginCall(message[1], message[2], message[3], message[4]);
      break;
    case REPLY:
      runtime?.reply(message[1], message[2], message[3], message[4]);
      break;
    case CANCEL:
      runtime?.cancel(message[1], message[2] as ErrorCode);
      break;
    case PING:
      outbox.add([PONG]);
      outbox.flush();
      break;
    case TRIM:
      runtime?.trim?.();
      break;
    case STOP:
      void Promise.resolve(runtime?.stop()).then(() => {
        outbox.flush();
        exit();
      });
  }
}

function exit(): void {
  process.exit(0);
}

// Fresh memory costs a page fault every 4 KiB, and `receive` keeps no view of a frame.
const assembly = Buffer.allocUnsafe(CHUNK_BYTES + KiB);
const roomFor = (length: number) =>
  length > assembly.length ? Buffer.allocUnsafeSlow(length) : assembly.subarray(0, length);
const reader = new FrameReader<ToProcess>(TO_PROCESS, 2 * GiB, receive, roomFor);
const buffer = Buffer.allocUnsafe(256 * KiB);
const onread = {
  buffer,
  callback(length: number): void {
    poller?.arrived();
    reader.push(buffer, length);
    reporter?.flush();
  },
};
new Socket({ fd: INPUT_FD, readable: true, writable: false, onread } as SocketConstructorOpts)
  .on("close", exit)
  .on("error", exit);

function sayHello(): void {
  outbox.add([HELLO]);
  outbox.flush();
}

// The kernel sends no code before the hello.
if (hasRoute) void handOver().then(sayHello);
else sayHello();
