import * as z from "zod";
import { type ServiceEnvironment, type ServiceGroup, service } from "../service.ts";
import { requireRoomInMemory, Streams } from "../streams.ts";
import { Drafts } from "./drafts.ts";
import { authorisePath, locate } from "./locate.ts";
import { listFolder, readFile } from "./read.ts";
import { remove } from "./write.ts";

export const PATH = z.string().max(4096);

/** `ctx.files`. A relative path is in the workspace, and an absolute one in a granted folder. */
export function create({ limits }: ServiceEnvironment): ServiceGroup {
  const flag = z.boolean().default(false);
  const draft = z.int();

  return {
    requests: {
      open: service(z.object({ path: PATH, whole: flag }), async (session, args) => {
        const { place, path } = await locate(session, "read", args.path);
        const admit = (size: number) => {
          if (args.whole) requireRoomInMemory(session, place.shown, size, "Read it with files.stream().");
        };
        const content = readFile(place, admit, () => authorisePath(session, "read", path));
        return { value: session.state(Streams).offer(content) };
      }),
      list: service(z.object({ path: PATH }), async (session, { path }) => ({
        value: await listFolder((await locate(session, "list", path)).place, limits, session.signal),
      })),
      write: service(z.strictObject({ path: PATH, executable: flag, last: flag }), async (session, args, bytes) => ({
        value: await session.state(Drafts).begin(args.path, args.executable, bytes, args.last),
      })),
      append: service(z.object({ draft, last: flag }), async (session, args, bytes) => ({
        value: await session.state(Drafts).append(args.draft, bytes, args.last),
      })),
      abandon: service(z.object({ draft }), async (session, args) => ({
        value: await session.state(Drafts).abandon(args.draft),
      })),
      remove: service(z.strictObject({ path: PATH, recursive: flag }), async (session, { path, recursive }) => ({
        value: await remove((await locate(session, "remove", path)).place, recursive),
      })),
    },
  };
}
