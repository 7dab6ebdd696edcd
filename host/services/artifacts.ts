import * as z from "zod";
import { READ_AHEAD } from "../../src/protocol/payloads.ts";
import { type ArtifactRecord, EVALUATION_RESULT_KIND } from "../../src/values/artifact.ts";
import type { Scope } from "../../src/values/scope.ts";
import { artifactNotFound } from "../store/artifacts.ts";
import { type ServiceEnvironment, type ServiceGroup, service } from "./service.ts";
import type { Session } from "./session.ts";
import { requireRoomInMemory, Streams } from "./streams.ts";
import { Uploads } from "./uploads.ts";

/** A call sees its scope's research artifacts. An evaluation sees its own inputs and targets, and nothing else. */
export function create({ store, limits }: ServiceEnvironment): ServiceGroup {
  // A run that scores every row relies on no plugin answering a score with another attempt.
  const isHidden = ({ kind }: ArtifactRecord, { runId }: Scope) =>
    kind === EVALUATION_RESULT_KIND && runId !== "" && store.runs.get(runId).hidesScores;
  const find = ({ sealed, scope }: Session, id: unknown) => {
    const record = sealed ? sealed.find((each) => each.id === id) : store.artifacts.get(id as string, scope);
    if (!record || isHidden(record, scope)) throw artifactNotFound();
    return record;
  };
  const id = z.unknown().optional();
  const output = z.object({ index: z.int().min(0).lt(limits.artifactsPerResult) });

  return {
    requests: {
      get: service(z.object({ id }), (session, args) => ({ value: find(session, args.id) })),
      list: ({ sealed, scope }) => ({
        value: sealed ?? store.artifacts.list(scope).filter((record) => !isHidden(record, scope)),
      }),
      open: service(z.object({ id, whole: z.boolean() }), (session, args) => {
        const record = find(session, args.id);
        if (args.whole) requireRoomInMemory(session, "The artifact", record.size, "Read it with stream().");
        // A process that asks further ahead only garbles its own copy.
        return { value: session.state(Streams).offer(store.content.stream(record, READ_AHEAD), record.size) };
      }),
      write: service(output, async (session, { index }, bytes) => {
        if (bytes) await session.state(Uploads).write(index, bytes);
        return {};
      }),
      finish: service(output, async (session, { index }) => ({ value: await session.state(Uploads).finish(index) })),
    },
  };
}
