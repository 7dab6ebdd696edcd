import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import { MAX_REDIRECTS, type NetworkFailure } from "../../../src/protocol/network.ts";
import type { Served } from "../../supervisor/index.ts";
import { type Service, type ServiceGroup, service } from "../service.ts";
import { Transfers } from "./transfers.ts";

const HEAD = z.object({
  url: z.string(),
  // CONNECT would open a tunnel, and TRACE asks the server to echo the secrets.
  method: z
    .string()
    .regex(/^(?!(CONNECT|TRACE|TRACK)$)[\w!#$%&'*+.^`|~-]{1,64}$/i, "is not a method that fetch allows"),
  headers: z.array(z.tuple([z.string(), z.string()])),
  hasBody: z.boolean(),
  via: z.array(z.string()).max(MAX_REDIRECTS),
  isShared: z.boolean(),
});
const ONE = z.object({ id: z.int() });
const TURN = ONE.extend({ turn: z.int() });

/** Only the code is passed on: the text may hold an address, a header or what a server sent. */
function failureOf(error: unknown): NetworkFailure {
  const given: unknown = Object(error).code;
  const code = typeof given === "string" && /^[A-Z_\d]{1,64}$/.test(given) ? given : "NETWORK_ERROR";
  return { failure: { code, message: `The request failed with ${code}.` } };
}

function step<Args>(
  shape: z.ZodType<Args>,
  serve: (transfers: Transfers, args: Args, bytes: Uint8Array | null) => Promise<Served>,
): Service {
  return service(shape, async (call, args, bytes) => {
    try {
      return await serve(call.state(Transfers), args, bytes);
    } catch (error) {
      if (error instanceof GloveboxError) throw error;
      return { value: failureOf(error) };
    }
  });
}

/** `network_access`. A redirect is a new request from the plugin, so it meets every check again. */
export function create(): ServiceGroup {
  return {
    requests: {
      join: step(z.object({}), async () => ({})),
      open: step(HEAD, async (transfers, { isShared, ...head }) => ({ value: await transfers.open(head, isShared) })),
      write: step(TURN, async (transfers, { id, turn }, bytes) => ({ value: await transfers.write(id, turn, bytes) })),
      response: step(ONE, async (transfers, { id }) => ({ value: await transfers.step(id, (each) => each.head()) })),
      read: step(TURN, async (transfers, { id, turn }) => ({
        bytes: await transfers.step(id, (each) => each.read(turn)),
      })),
      close: step(ONE, async (transfers, { id }) => ({ value: transfers.close(id) })),
    },
  };
}
