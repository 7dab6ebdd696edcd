import * as z from "zod";
import type { ServiceEnvironment } from "../context.ts";
import { type ServiceGroup, service } from "../service.ts";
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
      open: service(z.object({ path: PATH, whole: flag }), async (call, args) => {
        const { place, path } = await locate(call, "read", args.path);
        const admit = (size: number) => {
          if (args.whole) requireRoomInMemory(call, place.shown, size, "Read it with files.stream().");
        };
        const content = readFile(place, admit, () => authorisePath(call, "read", path));
        return { value: call.state(Streams).offer(content) };
      }),
      list: service(z.object({ path: PATH }), async (call, { path }) => ({
        value: await listFolder((await locate(call, "list", path)).place, limits, call.signal),
      })),
      write: service(z.strictObject({ path: PATH, executable: flag, last: flag }), async (call, args, bytes) => ({
        value: await call.state(Drafts).begin(args.path, args.executable, bytes, args.last),
      })),
      append: service(z.object({ draft, last: flag }), async (call, args, bytes) => ({
        value: await call.state(Drafts).append(args.draft, bytes, args.last),
      })),
      abandon: service(z.object({ draft }), async (call, args) => ({
        value: await call.state(Drafts).abandon(args.draft),
      })),
      remove: service(z.strictObject({ path: PATH, recursive: flag }), async (call, { path, recursive }) => ({
        value: await remove((await locate(call, "remove", path)).place, recursive),
      })),
    },
  };
}
