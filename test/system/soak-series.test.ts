import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { SeriesReader } from "../../host/supervisor/series.ts";
import { SERIES } from "../../src/protocol/messages.ts";
import { killFromOutside, processesOf, subject } from "../containment/support.ts";

/** `npm run soak` sets this. These calls are so much quicker that there are more of them. */
const CALLS = 2 * Number(process.env.GLOVEBOX_SOAK_CALLS ?? 100_000);
const USERS = ["ann", "bob"];
const LANES = 48;

let series = 0;
const { push } = SeriesReader.prototype;
// Only observes.
SeriesReader.prototype.push = function (message) {
  if (message[0] === SERIES) series++;
  push.call(this, message);
};

// A log line would end a series. So each answer names the call that ran before it there, and a second run shows.
const echo = {
  input_schema: { n: "integer" },
  body: `const { before = -1 } = globalThis;
    globalThis.before = inputs.n;
    if (inputs.n % 50_021 === 50_020) spin(80);
    return { observations: { n: inputs.n, user: ctx.userId, instance, before } };`,
};

test(
  "in series, among stalls, cancellations and random kills, each call gets its own answer and runs once",
  async () => {
    const { call } = await subject("isolate", { echo });
    const ranIn = new Float64Array(CALLS);
    const outcomes: Record<string, number> = {};
    const faults: string[] = [];
    const count = (name: string) => {
      outcomes[name] = (outcomes[name] ?? 0) + 1;
    };
    let made = 0;

    function noteRun(n: number, instance: number) {
      if (ranIn[n] !== 0 && ranIn[n] !== instance) faults.push(`${n} ran twice`);
      ranIn[n] = instance;
    }

    async function lane(userId: string) {
      while (made < CALLS) {
        const n = made++;
        const signal = n % 5_003 === 0 ? AbortSignal.timeout(0) : undefined;
        const { error, observations } = await call("echo", { userId, signal }, { n });
        count(error?.code ?? "answered");
        if (error) {
          if (error.code !== "CRASHED" && !(signal && error.code === "CANCELLED"))
            faults.push(`${n}: ${error.message}`);
          continue;
        }
        if (observations.n !== n || observations.user !== userId) faults.push(`${n}: ${JSON.stringify(observations)}`);
        noteRun(n, observations.instance);
        if (observations.before >= 0) noteRun(observations.before, observations.instance);
      }
    }

    async function killer() {
      while (made < CALLS) {
        await sleep(Math.random() * (outcomes["processes killed"] ? 500 : 50));
        const target = processesOf("p").find(
          ({ ending, ledger }) => !ending && ledger.size > 0 && ledger.lastBegun > 5_000,
        );
        if (!target) continue;
        await killFromOutside(target);
        count("processes killed");
      }
    }

    await Promise.all([...USERS.flatMap((user) => Array.from({ length: LANES }, () => lane(user))), killer()]);
    process.stdout.write(`${CALLS} calls, ${series} series: ${JSON.stringify(outcomes)}\n`);

    expect(faults.slice(0, 10)).toEqual([]);
    expect(series).toBeGreaterThan(CALLS / 1_000);
    expect(outcomes["processes killed"]).toBeGreaterThan(0);
  },
  600_000 + CALLS / 5,
);
