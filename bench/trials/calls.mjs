// Trials that any contender can enter.
import { setTimeout as sleep } from "node:timers/promises";
import { descendants, liveCpuMs } from "../harness/processes.mjs";
import { asker, warmUpCalls } from "../harness/questions.mjs";
import { inFlight, inTurn } from "../harness/timing.mjs";

const AUDITION_MS = 60;
const IDLE_MS = 3_000;

/** `lanes` calls in flight, spread over `scopes`; or with no `lanes`, one call at a time, `gapMs` apart. */
export async function warm(task) {
  const { lanes, gapMs, drains, isQuick } = task;
  const { open, settings } = await import(`../contenders/${task.contender}.mjs`);
  const start = async (setting) => {
    const contender = await open(task, setting);
    const ask = asker(contender.call, task);
    let left = warmUpCalls(task);
    const warmUp = async () => {
      do await ask();
      while (--left > 0);
    };
    await Promise.all(Array.from({ length: lanes ?? 1 }, warmUp));
    const drain = drains ? contender.drain : undefined;
    const round = (ms) => (lanes ? inFlight(() => ask(), ms, lanes, drain) : inTurn(ask, ms, gapMs));
    return { setting, round, close: contender.close, best: 0 };
  };
  const candidates = await Promise.all((settings?.(task) ?? [undefined]).slice(0, isQuick ? 1 : undefined).map(start));
  let [chosen] = candidates;
  return {
    /** Tries each of a peer's settings in turn on this very load, and keeps the fastest. */
    async choose() {
      for (let pass = 0; pass < 2 && candidates.length > 1; pass++) {
        for (const candidate of candidates) {
          const { value } = await candidate.round(AUDITION_MS);
          candidate.best = Math.max(candidate.best, lanes ? value : 1 / value);
        }
      }
      [chosen] = candidates.sort((a, b) => b.best - a.best);
      await Promise.all(candidates.splice(1).map((candidate) => candidate.close()));
      return chosen.setting;
    },
    round: (ms) => chosen.round(ms),
    close: () => chosen.close(),
  };
}

/** The share of a core, in per cent, that all its processes use after a burst of calls. */
export async function idle(task) {
  const trial = await warm({ ...task, drains: true });
  return {
    ...trial,
    async round(ms) {
      await trial.round(ms);
      const pids = descendants(process.pid);
      // In this order, so that reading /proc is not counted.
      const [others, own, startedAt] = [liveCpuMs(pids), process.cpuUsage(), performance.now()];
      await sleep(task.isQuick ? ms : IDLE_MS);
      const [{ user, system }, elapsedMs] = [process.cpuUsage(own), performance.now() - startedAt];
      return { value: (((user + system) / 1000 + liveCpuMs(pids) - others) / elapsedMs) * 100 };
    },
  };
}
