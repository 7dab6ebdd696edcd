import { expect, onTestFinished, test } from "vitest";
import { ANSWERS, CALL, DECLINED, ENTER, RETURNED, SERIES } from "../../src/protocol/messages.ts";
import { frame, stage } from "./peer.ts";

/** A stage whose peer has shown that it is quick, and now holds a call for each user, numbered from `first`. */
async function holding(users = ["ann", "ann", "ann", "ann"]) {
  const staged = stage();
  onTestFinished(() => staged.supervisor.close());
  const { peer, run, sent } = staged;
  for (;;) {
    const first = peer.calls.length + 1;
    const calls = users.map((user, index) => run(user, { inputs: `input ${index}` }));
    const outcomes = () => Promise.all(calls.map(({ outcome }) => outcome));
    await sent(first);
    await new Promise(process.nextTick);
    if (peer.calls.length === first + users.length - 1) return { ...staged, first, calls, outcomes };
    for (let call = first; call < first + users.length; call++) {
      await sent(call);
      peer.say([ENTER, call], [RETURNED, call, ""]);
    }
    await outcomes();
  }
}

const CRASHED = { code: "CRASHED" };

test("calls in a row share a frame only within one scope", async () => {
  const { peer, first, outcomes } = await holding(["ann", "ann", "ann", "bob", "ann"]);
  const frames = peer.heard.filter(([kind, call]) => kind === CALL && call >= first);
  // The first found the process idle, and did not wait.
  expect(frames.map((message) => message[4])).toEqual(["input 0", "input 1\ninput 2", "input 3", "input 4"]);
  expect(frames.map(([, call, scope]) => [call - first, scope])).toEqual([
    [0, 1],
    [1, 1],
    [3, 2],
    [4, 1],
  ]);
  peer.kill();
  await outcomes();
});

test("a series' answers go to its calls in order, and the call after them goes on like any other", async () => {
  const { peer, first, outcomes } = await holding();
  peer.say([SERIES, first, 4, 0], [ANSWERS, "a\nb\n"], [RETURNED, first + 2, "c"]);
  peer.say([ENTER, first + 3], [RETURNED, first + 3, "d"]);
  expect(await outcomes()).toEqual(["a", "b", "c", "d"]);
  expect(peer.killed).toBe(false);
});

test("after a death, a slate's answers arrive, the next call crashes, and the rest move", async () => {
  const { peer, first, outcomes } = await holding();
  peer.save(frame([SERIES, first, 4, 3]));
  peer.chalk(3, first, "é\n🐧\n");
  peer.kill();
  expect(await outcomes()).toMatchObject(["é", "🐧", CRASHED, "input 3"]);
});

test("answers that were read from the slate are not taken again when the series ends", async () => {
  const { peer, first, calls, outcomes } = await holding();
  peer.say([SERIES, first, 4, 0]);
  peer.chalk(0, first, "a\n");
  expect(await calls[0].outcome).toBe("a");
  await expect.poll(() => peer.fence).toBe(first + 3);
  peer.say([ANSWERS, "changed\nb\n"], [DECLINED, first + 2], [ENTER, first + 3], [DECLINED, first + 3]);
  expect(await outcomes()).toEqual(["a", "b", "input 2", "input 3"]);
  expect(peer.killed).toBe(false);
});

test("a page and a slate of two different moments are not believed together", async () => {
  const { peer, first, calls, outcomes } = await holding();
  const earlier = frame([SERIES, first, 4, 0]);
  const later = [
    [ANSWERS, "a\n"],
    [RETURNED, first + 1, "b"],
    [SERIES, first + 2, 2, 0],
  ].map(frame);
  peer.save(earlier);
  // The kernel writes the fence and reads the page. Before it reads the slate, the process moves on.
  const { journalFd } = peer;
  let uses = 0;
  const moveOn = () => {
    peer.save(Buffer.concat([earlier, ...later]));
    peer.chalk(0, first + 2, "");
    setImmediate(() => peer.kill());
  };
  Object.defineProperty(peer, "journalFd", {
    get() {
      if (++uses === 3) moveOn();
      return journalFd;
    },
  });
  calls[3].cancel();
  expect(await outcomes()).toMatchObject(["a", "b", CRASHED, { code: "CANCELLED" }]);
});

const SLATE_LIES = {
  "an earlier series' answers": [-1, "old\nold\n", undefined, [CRASHED, "input 1", "input 2", "input 3"]],
  "half an answer": [0, "a\nb\n", 3, ["a", CRASHED, "input 2", "input 3"]],
  "a length past its end": [0, "a\n", 2 ** 32 - 1, ["a", CRASHED, "input 2", "input 3"]],
  "more answers than the series has calls": [0, "a\nb\nc\nd\ne\n", undefined, ["a", "b", CRASHED, "input 3"]],
};

for (const [name, [shift, text, length, expected]] of Object.entries(SLATE_LIES)) {
  test(`from a slate with ${name}, only whole answers to the series' own calls are taken`, async () => {
    const { peer, first, outcomes } = await holding();
    peer.save(frame([SERIES, first, 3, 0]));
    peer.chalk(0, first + shift, text, length);
    peer.kill();
    expect(await outcomes()).toMatchObject(expected);
  });
}
