// `ctx.evaluation.candidate`. The kernel passes texts between the two sides, and never reads or logs them.
import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import { Serial } from "../../store/turns.ts";
import type { CallContext } from "../context.ts";
import { listOf, type ServiceGroup, service } from "../service.ts";
import type { Answer, Runner } from "./runner.ts";
import { DEFAULT_TIMEOUT_MS, type Runners, runnersOf } from "./runners.ts";

/** Of one call. Past it, the one that has been unused longest is closed, so an evaluator need not close any. */
const AT_ONCE = 16;

const CODE = z.object({
  language: z.enum(["python", "javascript"]),
  source: z.string(),
  timeoutMs: z.int32().positive().default(DEFAULT_TIMEOUT_MS),
});
const ID = z.object({ id: z.int() });
const TEST = CODE.extend({
  language: z.literal("python", "must be python, since the tests are"),
  ...{ setup: z.string(), names: listOf(z.string(), 1000), tests: z.string() },
});

type Work = (runner: Runner) => Promise<Answer>;

interface Live {
  runner: Promise<Runner>;
  turns: Serial;
  requests: number;
}

/** One call's candidates, by the evaluator's numbers, the least recently used first. */
class Candidates {
  readonly #call: CallContext;
  readonly #runners: Runners;
  readonly #live = new Map<unknown, Live>();
  #fault: GloveboxError | undefined;

  constructor(call: CallContext) {
    if (!call.privateAccess) throw new GloveboxError("PERMISSION_DENIED", "Only an evaluation can run candidates.");
    this.#call = call;
    this.#runners = runnersOf(call);
  }

  open(id: unknown, { language, timeoutMs }: z.output<typeof CODE>): void {
    if (this.#live.has(id)) throw new GloveboxError("INVALID_INPUT", "That candidate is open already.");
    const [unused] = (this.#live.size >= AT_ONCE && [...this.#live].find(([, { requests }]) => requests === 0)) || [];
    if (this.#live.size >= AT_ONCE && unused === undefined) throw this.#tooMany();
    const room = unused === undefined ? undefined : this.close(unused);
    const runner = Promise.resolve(room).then(() => this.#runners.take(this.#call, language, timeoutMs));
    this.#live.set(id, { runner, turns: new Serial(), requests: 0 });
  }

  /** One at a time for each candidate. */
  async use(id: unknown, work: Work): Promise<Answer> {
    const live = this.#live.get(id);
    if (!live) throw this.#tooMany();
    this.#live.delete(id);
    this.#live.set(id, live);
    live.requests++;
    try {
      return await live.turns.run(() => live.runner.then(work));
    } catch (error) {
      this.#fault ??= error instanceof GloveboxError ? error : new GloveboxError("INTERNAL", String(error));
      throw error;
    } finally {
      live.requests--;
    }
  }

  /** For work that ends its candidate itself. */
  async once(code: z.output<typeof CODE>, work: Work): Promise<Answer> {
    const id = Symbol();
    this.open(id, code);
    try {
      return await this.use(id, async (runner) => {
        const answer = await work(runner);
        this.#runners.giveBack(runner);
        return answer;
      });
    } catch (error) {
      await this.#abandon(id);
      throw error;
    } finally {
      this.#live.delete(id);
    }
  }

  async close(id: unknown): Promise<void> {
    const live = this.#live.get(id);
    this.#live.delete(id);
    const runner = await live?.turns.idle.then(() => live.runner).catch(() => undefined);
    if (!runner) return;
    if (!runner.isCandidate) await runner.ask("close").catch(() => {});
    this.#runners.giveBack(runner);
  }

  /** An evaluator that catches every error would count a fault of ours as a failed candidate. */
  unfinished(): GloveboxError | undefined {
    return this.#fault;
  }

  async end(): Promise<void> {
    await Promise.all([...this.#live].map(([id, { requests }]) => (requests > 0 ? this.#abandon(id) : this.close(id))));
  }

  async #abandon(id: unknown): Promise<void> {
    const runner = await this.#live.get(id)?.runner.catch(() => undefined);
    runner?.end(new GloveboxError("CANCELLED", "This call has ended."));
    await runner?.gone;
  }

  #tooMany(): GloveboxError {
    const problem = `A candidate was used after it was closed, or more than ${AT_ONCE} were in use at once`;
    this.#fault ??= new GloveboxError("LIMIT_EXCEEDED", `${problem}. Take them in smaller groups.`);
    return this.#fault;
  }
}

export function create(): ServiceGroup {
  return {
    services: [
      service("candidate.open", CODE.extend(ID.shape), ({ call, args }) => {
        const candidates = call.state(Candidates);
        candidates.open(args.id, args);
        return candidates.use(args.id, (runner) => runner.ask("open", args.source));
      }),
      service("candidate.call", ID.extend({ request: z.string() }), ({ call, args: { id, request } }) =>
        call.state(Candidates).use(id, (runner) => runner.ask("call", request)),
      ),
      service("candidate.close", ID, async ({ call, args: { id } }) => {
        await call.state(Candidates).close(id);
        return { value: "ok" };
      }),
      service("candidate.run", CODE.extend({ stdin: z.string() }), ({ call, args: { stdin, ...code } }) =>
        call.state(Candidates).once(code, (runner) => runner.runProgram(code.source, stdin)),
      ),
      service("candidate.test", TEST, ({ call, args: { setup, names, tests, ...code } }) =>
        call.state(Candidates).once(code, (runner) => runner.ask("test", code.source, setup, names, tests)),
      ),
    ],
  };
}
