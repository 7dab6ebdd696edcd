import { once } from "node:events";
import { setImmediate as turn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { InFlightCalls } from "../../host/supervisor/in-flight.ts";
import { MiB } from "../../src/limits.ts";
import {
  BLAME,
  CANCEL,
  DECLINED,
  DROPPED,
  ENTER,
  FAILED,
  HELLO,
  LOG,
  PROGRESS,
  REPLY,
  REQUEST,
  RETURNED,
  STOP,
} from "../../src/protocol/messages.ts";
import { frame, framed, stage } from "./peer.ts";

/** A stage on which the peer has begun ann's call, whose id is 1. */
async function begun(options = {}, limits = {}) {
  const staged = stage(limits);
  onTestFinished(() => staged.supervisor.close());
  const ann = staged.run("ann", options);
  await staged.sent(1);
  staged.peer.say([ENTER, 1]);
  return { ...staged, ann };
}

const frames = (...messages) => Buffer.concat(messages.map(frame));
const request = (id: number, bytes = null) => [REQUEST, 1, id, "a.b", "{}", bytes];
const failed = (fields) => frame([FAILED, 1, JSON.stringify(fields)]);
const BROKE = { code: "CRASHED", message: expect.stringContaining("broke the protocol") };

const VIOLATIONS = {
  "a frame of 4 GiB": framed([], 2 ** 32 - 1),
  "a frame of no bytes": framed([]),
  "a text that claims more than its frame holds": framed([0x93, RETURNED, 1, 0xdb, 0xff, 0xff, 0xff, 0xff]),
  "bytes after a message's end": framed([0x92, ENTER, 1, 0]),
  "arrays nested 100,000 deep": framed([0x93, RETURNED, 1, ...Array(100_000).fill(0x91), 0]),
  "a map for a message": frame({ kind: RETURNED }),
  "a text for a call's id": frame([RETURNED, "1", "{}"]),
  "a negative id": frame([RETURNED, -1, "{}"]),
  "an object for a result": frame([RETURNED, 1, { success: true }]),
  "an extension type": frame([RETURNED, 1, new Date()]),
  "a message of the kernel's": frame([STOP]),
  "a second hello": frame([HELLO]),
  "an answer for a call that it was not sent": frame([RETURNED, 2, "{}"]),
  "a log line for a call that it was not sent": frame([LOG, 7, 0, "x"]),
  "a request outside any call": frame([REQUEST, 0, 1, "a.b", "{}", null]),
  "a log line of no known level": frame([LOG, 1, 9, "x"]),
  "a replayed request": frames(request(1), request(1)),
  "more requests at once than it may have": frames(...Array.from({ length: 65 }, (_, n) => request(n + 1))),
  "declining a call that was not taken back": frame([DECLINED, 1]),
  "a failure that is not JSON": frame([FAILED, 1, "\x1b[2J{"]),
  "a failure with a code of the kernel's": failed({ code: "PERMISSION_DENIED", message: "Ask me." }),
  "a failure of 1 MiB": failed({ code: "PLUGIN_THREW", message: "x".repeat(MiB) }),
};

for (const [name, bytes] of Object.entries(VIOLATIONS)) {
  test(`a process is killed for ${name}, and the next call works`, async () => {
    const { peer, ann, run } = await begun();
    peer.write(Buffer.concat([bytes, frame([RETURNED, 1, "too late"])]));
    const outcome = await ann.outcome;
    expect(outcome).toEqual(BROKE);
    expect(outcome.message).not.toContain("\x1b");
    expect(peer.killed).toBe(true);
    expect(await run("bob").outcome).toBe("for bob");
  });
}

test("a replayed answer changes nothing, and reaches no later call", async () => {
  const { peer, ann, run, sent } = await begun();
  peer.say([RETURNED, 1, "first"]);
  expect(await ann.outcome).toBe("first");
  const bob = run("bob");
  await sent(2);
  peer.say([RETURNED, 1, "again"]);
  expect(await bob.outcome).toBe("for bob");
  expect(peer.killed).toBe(true);
});

test("a process cannot answer for another process's call, even one with the same id", async () => {
  const { peer, ann, run, poolOf } = await begun();
  const bob = run("bob", { to: poolOf("honest") });
  peer.say([RETURNED, 1, "forged"], [ENTER, 1], [RETURNED, 1, "forged"]);
  expect([await ann.outcome, await bob.outcome]).toEqual(["forged", "for bob"]);
});

test("a process cannot act in a scope whose call has ended", async () => {
  const { peer, ann } = await begun();
  peer.say(request(1));
  await expect.poll(() => ann.seen.requests).toBe(1);
  peer.say([RETURNED, 1, "done"], request(2));
  await peer.exited;
  expect([await ann.outcome, ann.seen.requests]).toEqual(["done", 1]);
});

test("a refusal that the kernel never made cannot carry the kernel's code", async () => {
  const { peer, ann } = await begun();
  peer.write(failed({ code: "PLUGIN_THREW", message: "no", pluginCode: "NOT_TRUSTED", refused: 1 }));
  expect(await ann.outcome).toEqual({ code: "PLUGIN_THREW", message: "no", pluginCode: "NOT_TRUSTED" });
});

test("a frame that is cut short ends in TIMEOUT, or in CRASHED if the process dies", async () => {
  for (const code of ["TIMEOUT", "CRASHED"]) {
    const { peer, ann, expire } = await begun();
    peer.write(frame([RETURNED, 1, "whole"]).subarray(0, -1));
    if (code === "CRASHED") peer.kill();
    else expire();
    expect(await ann.outcome).toMatchObject({ code });
    expect(peer.killed).toBe(true);
  }
});

test("a flood of frames is bounded in what it keeps, lets others be served, and ends with its call", async () => {
  const { peer, ann, run, poolOf } = await begun({}, { logBytes: 10_000 });
  const flood = frames(
    ...Array(2_000)
      .fill([
        [LOG, 1, 0, "x".repeat(20)],
        [DROPPED, 9],
        [ENTER, 1],
      ])
      .flat(),
  );
  const flooding = (async () => {
    while (!peer.killed) await (peer.write(flood) ? turn() : Promise.race([once(peer.output, "drain"), peer.exited]));
  })();
  expect(await run("bob", { to: poolOf("honest") }).outcome).toBe("for bob");
  await expect.poll(() => peer.written, { timeout: 15_000 }).toBeGreaterThan(MiB);
  ann.cancel();
  expect(await ann.outcome).toMatchObject({ code: "CANCELLED" });
  await flooding;
  expect(ann.seen.logs.join("").length).toBeLessThanOrEqual(10_000);
});

test("a process that has no call, and floods, is killed", async () => {
  const { peer, ann } = await begun();
  peer.say([RETURNED, 1, "done"]);
  await ann.outcome;
  const flood = frames(...Array(5_000).fill([ENTER, 0]));
  const flooding = setInterval(() => peer.write(flood), 5);
  onTestFinished(() => clearInterval(flooding));
  await expect.poll(() => peer.killed, { timeout: 20_000 }).toBe(true);
});

test("a process that stops reading is sent little more, and its call ends at the deadline", async () => {
  const { peer, ann, expire } = await begun({ request: () => ({ bytes: new Uint8Array(MiB) }) });
  peer.input.pause();
  let most = 0;
  for (let id = 1; id <= 60; id++) {
    peer.say(request(id), [PROGRESS, 1, id, ""]);
    await turn();
    most = Math.max(most, peer.input.writableLength);
  }
  expire();
  expect(await ann.outcome).toMatchObject({ code: "TIMEOUT" });
  expect(ann.seen.progress).toHaveLength(60);
  expect(most).toBeGreaterThan(MiB);
  expect(most).toBeLessThan(8 * MiB);
});

test("the kernel holds only so many bytes of one process's unanswered requests", async () => {
  let release = () => {};
  const held = new Promise((resolve) => {
    release = () => resolve({});
  });
  const { peer, ann } = await begun({ request: () => held }, { valueBytes: MiB });
  const replies = () => peer.heard.filter(([kind]) => kind === REPLY).map(([, , , text]) => JSON.parse(text));
  for (let id = 1; id <= 64; id++) peer.say(request(id, new Uint8Array(2 * MiB)));
  await expect.poll(() => replies().length + ann.seen.requests, { timeout: 10_000 }).toBe(64);
  expect(ann.seen.requests).toBeLessThanOrEqual(32);
  expect(replies().at(-1)).toMatchObject({ error: { code: "LIMIT_EXCEEDED" } });

  release();
  await expect.poll(() => replies().length, { timeout: 10_000 }).toBe(64);
  peer.say(request(65, new Uint8Array(2 * MiB)));
  await expect.poll(() => replies()[64], { timeout: 10_000 }).toEqual({});
});

test("a process that has lost a call to another is no longer heard on it", async () => {
  const { peer, ann, run, sent } = await begun();
  run("eve");
  await sent(2);
  peer.say([ENTER, 2]);
  await expect
    .poll(() => peer.heard.some(([kind, call]) => kind === CANCEL && call === 1), { timeout: 20_000 })
    .toBe(true);
  peer.say(request(1), [LOG, 1, 0, "stale"], [PROGRESS, 1, 1, ""], [RETURNED, 1, "stale"]);
  expect(await ann.outcome).toBe("for ann");
  expect(ann.seen).toEqual({ logs: [], progress: [], requests: 0 });
});

test("a false blame costs its user no call, and does not reach another plugin", async () => {
  const { peer, ann, run, poolOf } = await begun();
  peer.say([BLAME, 1], [BLAME, 99], [RETURNED, 1, "done"]);
  expect(await ann.outcome).toBe("done");
  const honest = poolOf("honest");
  expect([await run("bob").outcome, await run("ann", { to: honest }).outcome]).toEqual(["for bob", "for ann"]);
  expect(honest.processes.map(({ user }) => user)).toEqual([undefined]);
});

test("a flood of blames does not make the kernel go through the calls for each", async () => {
  const { peer, ann, run, sent } = await begun();
  const bob = run("bob");
  await sent(2);
  const scans = vi.spyOn(InFlightCalls.prototype, "othersThan");
  onTestFinished(() => scans.mockRestore());
  peer.say(...Array(500).fill([BLAME, 1]), [RETURNED, 1, "one"], [ENTER, 2], [RETURNED, 2, "two"]);
  expect([await ann.outcome, await bob.outcome]).toEqual(["one", "two"]);
  expect(scans).toHaveBeenCalled();
  expect(scans.mock.calls.length).toBeLessThan(50);
});

test("an answer that was saved in the journal, but never sent, still arrives", async () => {
  const { peer, ann, run, sent } = await begun();
  const bob = run("bob");
  await sent(2);
  peer.save(frame([RETURNED, 1, "saved"]));
  peer.kill();
  expect([await ann.outcome, await bob.outcome]).toEqual(["saved", "for bob"]);
});

const BAD_JOURNALS = {
  "a wrong checksum": { sum: 1 },
  "a length past its page": { length: 2 ** 32 - 1 },
  "an offset past the stream": { offset: 2 ** 40 },
  "an offset that is no number": { offset: Number.NaN },
};

for (const [name, lie] of Object.entries(BAD_JOURNALS)) {
  test(`with ${name} in the journal, nothing in it is believed and no effect happens twice`, async () => {
    const { peer, ann, run } = await begun();
    peer.say(request(1));
    await expect.poll(() => ann.seen.requests).toBe(1);
    peer.save(frame([RETURNED, 1, "saved"]), lie);
    const bob = run("bob");
    peer.kill();
    expect([await ann.outcome, await bob.outcome]).toMatchObject([{ code: "CRASHED" }, "for bob"]);
  });
}

test("the memory limit falls only once a dropped instance has had time to give its memory back", async () => {
  const { peer, run, sent } = await begun();
  const limits = vi.spyOn(peer, "setMemoryLimit");
  const bob = run("bob");
  await sent(2);
  const [shared] = limits.mock.lastCall;
  peer.say([ENTER, 2], [RETURNED, 2, "done"], [DROPPED, 2]);
  expect(await bob.outcome).toBe("done");
  expect(limits.mock.lastCall[0]).toBe(shared);
  await expect.poll(() => limits.mock.lastCall[0], { timeout: 30_000 }).toBeLessThan(shared - 32 * MiB);
  peer.kill();
});
