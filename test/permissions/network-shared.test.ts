import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { SharedTransfers } from "../../host/services/network/transfers.ts";
import { RUNTIMES, resolvers, testIn } from "../support/permissions.ts";
import { serve } from "../support/server.ts";
import { fetcher } from "./network-support.ts";

/** One task at a time, each started by the end of the last, as p-queue does it. */
const QUEUE = `const tasks = []; let busy = false;
  const next = () => { busy = tasks.length > 0; tasks.shift()?.(); };
  const add = (task) => new Promise((resolve, reject) => {
    tasks.push(() => task().then(resolve, reject).finally(next));
    if (!busy) next();
  });`;

/** Lets calls go on only once that many are in one instance. */
const meeting = (count) => `let here = 0, open; const opened = new Promise((resolve) => { open = resolve; });
  const meet = () => { if (++here === ${count}) open(); return opened; };`;
const kernel = { limits: { processesPerPlugin: 1 } };

describe.each(RUNTIMES)("the global fetch in calls that share a %s instance", (runtime) => {
  const claim = testIn(runtime);

  claim("serves each call from a shared queue, and sends each request once", async () => {
    const all = [0, 1, 2, 3];
    const ends = all.map(resolvers);
    // Each answer waits until the call whose task set its request going has ended.
    const server = await serve(async (request, response) => {
      await ends[server.requests.length - 2]?.promise;
      response.end((await text(request)).repeat(100_000));
    });
    const body = `await meet();
      const answer = await add(async () => (await fetch(a, { method: "POST", body: "" + inputs.n })).text());
      await pause(1);
      return [answer[0], answer.length];`;
    const { value } = await fetcher(runtime, [server], body, { top: QUEUE + meeting(4), kernel });
    let ended = 0;
    const calls = all.map((n) => value({}, { n }).finally(() => ends[ended++].resolve()));
    expect(await Promise.all(calls)).toEqual(all.map((n) => [`${n}`, 100_000]));
    expect(server.requests).toHaveLength(4);
  });

  claim("carries a shared request on past the call that began it, and ends it with the last", async () => {
    const asked = resolvers();
    const server = await serve((_, response) => asked.resolve(response));
    const top = `${meeting(2)} let begin; const token = new Promise((resolve) => { begin = resolve; });
      const refresh = async () => {
        const reader = (await fetch(a)).body.getReader();
        let got = "";
        while (got.length < 6) got += new TextDecoder().decode((await reader.read()).value);
        return got;
      };`;
    const body = "await meet(); if (inputs.n === 0) begin(ctx.artifactGraph().then(refresh)); return token;";
    const { call, value } = await fetcher(runtime, [server], body, { top, kernel });
    const controller = new AbortController();
    const [first, second] = [call({ signal: controller.signal }, { n: 0 }), value({}, { n: 1 })];
    const response = await asked.promise;
    const closed = once(response, "close");
    response.write("abc");
    controller.abort();
    expect((await first).error.code).toBe("CANCELLED");
    response.write("def");
    expect(await second).toBe("abcdef");
    await closed;
  });
});

test("a shared request is out of reach of another scope, another plugin, an evaluation and a later call", () => {
  const [one, two] = [{}, {}];
  const call = (plugin, key, unprivileged) => ({ plugin, scope: { key }, unprivileged });
  const [opener, peer] = [call(one, "ada"), call(one, "ada")];
  const strangers = [call(one, "bo"), call(two, "ada"), call(one, "ada", "evaluation")];
  for (const each of [peer, ...strangers]) SharedTransfers.join(each);
  const transfer = {};
  const [shared, own] = [true, false].map((isShared) => SharedTransfers.join(opener).add(transfer, opener, isShared));
  const find = (id, asker) => SharedTransfers.join(asker).find(id, asker);
  expect([find(shared, peer), find(own, peer)]).toEqual([transfer, undefined]);
  for (const each of [...strangers, call(one, "ada")]) expect(find(shared, each)).toBeUndefined();
});
