import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import {
  ANSWERS,
  DECLINED,
  DROPPED,
  ENTER,
  FAILED,
  LOG,
  PROGRESS,
  REQUEST,
  RETURNED,
  SERIES,
} from "../../src/protocol/messages.ts";
import { GUEST_CODES } from "../../src/protocol/payloads.ts";
import { SLATE_BYTES, SLATES } from "../../src/protocol/slate.ts";
import { frame, stage } from "./peer.ts";
import { propertyTest } from "./property.ts";

// Small ids, so that most messages are about calls that exist.
const id = fc.nat(4);
const failure = fc.oneof(
  fc.json(),
  fc
    .record({
      code: fc.constantFrom(...GUEST_CODES, "NOT_TRUSTED"),
      message: fc.string(),
      refused: id,
      stack: fc.jsonValue(),
    })
    .map((fields) => JSON.stringify(fields)),
);
const message = fc.oneof(
  fc.tuple(fc.constantFrom(ENTER, DECLINED, DROPPED), id),
  id.map((call) => [RETURNED, call, `said of ${call}`]),
  fc.tuple(fc.constant(FAILED), id, failure),
  fc.tuple(fc.constant(REQUEST), id, id, fc.string(), fc.string(), fc.option(fc.uint8Array())),
  fc.tuple(fc.constantFrom(LOG, PROGRESS), id, fc.nat(4)).map(([kind, call, n]) => [kind, call, n, `said of ${call}`]),
);
const lie = fc.record({ offset: fc.oneof(fc.nat(60), fc.double()), length: fc.nat(5_000) }, { requiredKeys: [] });
const series = fc.record(
  {
    ahead: fc.constantFrom(1, 1, 1, 0, 2),
    count: fc.oneof(id, id, fc.nat(2 ** 32 - 1)),
    slate: fc.constantFrom(0, 1, SLATES - 1, SLATES),
    chalked: id,
    length: fc.oneof(fc.nat(50), fc.nat(2 ** 32 - 1)),
    ended: id,
  },
  { requiredKeys: ["ahead", "count", "slate", "chalked"] },
);
const move = fc.oneof(
  { arbitrary: fc.constant(["call"]), weight: 4 },
  { arbitrary: fc.constant(["begin"]), weight: 4 },
  { arbitrary: fc.tuple(fc.constant("say"), message), weight: 6 },
  { arbitrary: fc.constant(["turn"]), weight: 3 },
  { arbitrary: fc.tuple(fc.constant("series"), series), weight: 3 },
  fc.tuple(fc.constant("cancel"), fc.nat()),
  fc.tuple(fc.constant("save"), fc.array(message, { maxLength: 3 }), lie),
  fc.tuple(fc.constant("write"), fc.uint8Array({ maxLength: 8 })),
);

propertyTest(
  "whatever a process says, each call gets one answer, its own, and another plugin notices nothing",
  300,
  fc.asyncProperty(fc.array(move, { maxLength: 25, size: "max" }), async (moves) => {
    const { peer, supervisor, run, sent, poolOf } = stage();
    const calls = [run("u0")];
    await sent(1);
    const bystander = run("bystander", { to: poolOf("honest") });
    let begun = 0;
    let isInSeries = false;
    const actions = {
      call: () => calls.push(run(`u${calls.length}`)),
      begin: () => begun < peer.calls.length && peer.say([ENTER, ++begun]),
      say: (each) => peer.say(each),
      turn: () => turn(),
      cancel: (index) => calls[index % calls.length].cancel(),
      save: (messages, untruth) => peer.save(Buffer.concat(messages.map(frame)), untruth),
      write: (bytes) => peer.write(bytes),
      series({ ahead, count, slate, chalked, length, ended }) {
        // The last series must be over, or its calls would take these lines for their own.
        if (isInSeries) peer.say([ANSWERS, ""]);
        const first = Math.max(0, begun + ahead);
        const lines = (many) => Array.from({ length: many }, (_, n) => `said of ${first + n}\n`).join("");
        peer.chalk(slate, first, lines(chalked).padEnd(SLATE_BYTES / 4), length);
        peer.say([SERIES, first, count, slate]);
        isInSeries = ended === undefined;
        if (!isInSeries) peer.say([ANSWERS, lines(ended)]);
        begun = first + (ended ?? 0);
      },
    };
    try {
      for (const [name, ...args] of moves) await actions[name](...args);
      await turn();
      peer.kill();
      await peer.exited;
      for (const [index, { outcome, seen }] of calls.entries()) {
        const answer = await outcome;
        const own = peer.calls.flatMap(({ call, inputs }) => (inputs === `for u${index}` ? [`said of ${call}`] : []));
        // Stray bytes can end a text of the peer's early, or run on into it.
        const isGarbled = moves.some(([name]) => name === "write" || name === "save");
        const fromPeer = isGarbled && own.length > 0 ? [answer, ...seen.logs] : own;
        if (typeof answer === "string") expect([...fromPeer, `for u${index}`]).toContain(answer);
        else expect([...GUEST_CODES, "CANCELLED"]).toContain(answer.code);
        for (const line of seen.logs) expect(fromPeer).toContain(line);
        if (own.length === 0) expect(seen).toEqual({ logs: [], progress: [], requests: 0 });
      }
      expect(await bystander.outcome).toBe("for bystander");
      expect(await run("next").outcome).toBe("for next");
    } finally {
      await supervisor.close();
    }
  }),
);
