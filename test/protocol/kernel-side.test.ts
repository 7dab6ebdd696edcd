import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import {
  BLAME,
  DECLINED,
  DROPPED,
  ENTER,
  FAILED,
  LOG,
  PONG,
  PROGRESS,
  REQUEST,
  RETURNED,
} from "../../src/protocol/messages.ts";
import { GUEST_CODES } from "../../src/protocol/payloads.ts";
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
  fc.tuple(fc.constantFrom(ENTER, DECLINED, DROPPED, BLAME), id),
  fc.constant([PONG]),
  id.map((call) => [RETURNED, call, `said of ${call}`]),
  fc.tuple(fc.constant(FAILED), id, failure),
  fc.tuple(fc.constant(REQUEST), id, id, fc.string(), fc.string(), fc.option(fc.uint8Array())),
  fc.tuple(fc.constantFrom(LOG, PROGRESS), id, fc.nat(4)).map(([kind, call, n]) => [kind, call, n, `said of ${call}`]),
);
const lie = fc.record({ offset: fc.oneof(fc.nat(60), fc.double()), length: fc.nat(5_000) }, { requiredKeys: [] });
const move = fc.oneof(
  { arbitrary: fc.constant(["call"]), weight: 4 },
  { arbitrary: fc.constant(["begin"]), weight: 4 },
  { arbitrary: fc.tuple(fc.constant("say"), message), weight: 6 },
  { arbitrary: fc.constant(["turn"]), weight: 3 },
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
    const actions = {
      call: () => calls.push(run(`u${calls.length}`)),
      begin: () => begun < peer.calls.length && peer.say([ENTER, ++begun]),
      say: (each) => peer.say(each),
      turn: () => turn(),
      cancel: (index) => calls[index % calls.length].cancel(),
      save: (messages, untruth) => peer.save(Buffer.concat(messages.map(frame)), untruth),
      write: (bytes) => peer.write(bytes),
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
