// `ctx.evaluation.candidate`. Nothing starts before a candidate's first use.
import { GloveboxError } from "../../../src/errors.ts";
import { type CandidateReply, type CandidateRequest, Exchange, type Node } from "../../../src/protocol/plain-data.ts";
import type { Candidate, CandidateError, CandidateFailure, CandidateOptions } from "../../../src/sdk/candidate.ts";
import type { GuestCall } from "../call.ts";

let lastId = 0;

function failure(result: CandidateFailure, message: string, name = "CandidateError"): CandidateError {
  return Object.assign(new Error(message), { name, result });
}

export function candidateFor(call: GuestCall, options: CandidateOptions): Candidate {
  const id = ++lastId;
  const { language, source, timeoutMs } = options;
  const code = { language, source, ...(timeoutMs !== undefined && { timeoutMs }) };
  const handles = new Map<unknown, Node>();
  let loading: Promise<unknown> | undefined;

  async function ask(name: string, args: object): Promise<string> {
    const { value, bytes } = await call.request<CandidateFailure | "ok">(`candidate.${name}`, args);
    const text = bytes?.length ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes) : "";
    if (value === "ok") return text;
    throw failure(value, text);
  }

  function handleOf(value: unknown): Node {
    if (handles.has(value)) return ["handle", handles.get(value) as Node];
    throw new GloveboxError("INVALID_INPUT", "Only plain data can be given to a candidate: no functions or instances.");
  }

  /** A symbol is true and NaN is false, and neither equals anything that a test could expect. */
  function standIn([tag, handle = null, truth, type]: Node[]): unknown {
    if (tag !== "object") throw new TypeError("not plain data");
    if (truth !== true) return Number.NaN;
    const made = Symbol(String(type));
    handles.set(made, handle);
    return made;
  }

  return {
    async call<T>(name: string, args: unknown[] = []) {
      const exchange = new Exchange(handleOf, standIn);
      const request: CandidateRequest = ["call", name, Array.from(args, exchange.encode), {}];
      loading ??= ask("open", { id, ...code }).then((reply) => settle(new Exchange(handleOf, standIn), reply));
      await loading;
      return settle(exchange, await ask("call", { id, request: JSON.stringify(request) })) as T;
    },
    run: (stdin = "") => ask("run", { ...code, stdin }),
    test: async ({ setup = "", names, source: tests }) => void (await ask("test", { ...code, setup, names, tests })),
    async close() {
      if (!loading) return;
      await loading.catch(() => {});
      await ask("close", { id });
    },
  };
}

/** Makes the candidate's changes to the arguments, and gives its value or throws its error. */
function settle(exchange: Exchange, reply: string): unknown {
  let thrown: CandidateError;
  try {
    const [kinds, node, changes]: CandidateReply = JSON.parse(reply);
    const value = exchange.decode(node);
    for (const [number, ...nodes] of changes) exchange.fill(exchange.container(number), nodes);
    if (kinds === null) return value;
    const [name, [message]] = [String(kinds[0]?.[1]), value as unknown[]];
    thrown = failure(name === "MemoryError" ? "memory" : "error", typeof message === "string" ? message : "", name);
  } catch {
    throw failure("error", "The candidate's answer is not plain data.");
  }
  throw thrown;
}
