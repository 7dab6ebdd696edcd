import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import type { NetworkFailure } from "../../../src/protocol/network.ts";
import type { Served } from "../../supervisor/index.ts";
import type { CallContext } from "../context.ts";
import { type ServiceGroup, service } from "../service.ts";
import { Allowance } from "./allowance.ts";
import { join } from "./batches.ts";
import { readRequest } from "./request.ts";
import { codeOf } from "./transfer.ts";
import { Transfers } from "./transfers.ts";

const ONE = z.object({ id: z.int() });
const TURN = ONE.extend({ turn: z.int() });

function failureOf(error: unknown): NetworkFailure {
  const code = codeOf(error);
  return { failure: { code, message: `The request failed with ${code}.` } };
}

/** A network error is an answer, which the plugin's `fetch` turns into a `TypeError`. A refusal stays an error. */
function answer(work: Promise<unknown>, as: keyof Served = "value"): Promise<Served> {
  return work.then(
    (result) => ({ [as]: result }),
    (error) => (error instanceof GloveboxError ? Promise.reject(error) : { value: failureOf(error) }),
  );
}

/** `network_access`. A redirect is a new request from the plugin, so it meets every check again. */
export function create(): ServiceGroup {
  const counted = (json: unknown, call: CallContext) => {
    call.state(Allowance).count();
    return readRequest(json);
  };
  return {
    services: [
      service("network.join", z.object({}), ({ call }) => ({ value: void call.state(Transfers) })),
      service("network.open", counted, ({ call, args, permit }) => answer(call.state(Transfers).open(args, permit))),
      service("network.write", TURN, ({ call, args, bytes }) =>
        answer(call.state(Transfers).write(args.id, args.turn, bytes)),
      ),
      service("network.response", ONE, ({ call, args }) =>
        answer(call.state(Transfers).step(args.id, (each) => each.head)),
      ),
      service("network.read", TURN, ({ call, args }) =>
        answer(
          call.state(Transfers).step(args.id, (each) => each.read(args.turn).then((pieces) => pieces && join(pieces))),
          "bytes",
        ),
      ),
      service("network.close", ONE, ({ call, args }) => ({ value: call.state(Transfers).close(args.id) })),
    ],
  };
}
