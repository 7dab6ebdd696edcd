import * as z from "zod";
import { READ_AHEAD } from "../../src/protocol/payloads.ts";
import type { ServiceEnvironment } from "./context.ts";
import { type ServiceGroup, service } from "./service.ts";
import { requireRoomInMemory, Streams } from "./streams.ts";
import { Uploads } from "./uploads.ts";

/** `ctx.readArtifact`, `ctx.artifactGraph` and a result's artifacts. */
export function create({ store, limits }: ServiceEnvironment): ServiceGroup {
  const id = z.unknown().optional();
  const output = z.object({ index: z.int().min(0).lt(limits.artifactsPerResult) });

  return {
    requests: {
      get: service(z.object({ id }), (call, args) => ({ value: call.artifacts.get(args.id as string) })),
      list: (call) => ({ value: call.artifacts.list() }),
      open: service(z.object({ id, whole: z.boolean() }), (call, args) => {
        const record = call.artifacts.get(args.id as string);
        if (args.whole) requireRoomInMemory(call, "The artifact", record.size, "Read it with stream().");
        // A process that asks further ahead only garbles its own copy.
        return { value: call.state(Streams).offer(store.content.stream(record, READ_AHEAD), record.size) };
      }),
      write: service(output, async (call, { index }, bytes) => {
        if (bytes) await call.state(Uploads).write(index, bytes);
        return {};
      }),
      finish: service(output, async (call, { index }) => ({ value: await call.state(Uploads).finish(index) })),
    },
  };
}
