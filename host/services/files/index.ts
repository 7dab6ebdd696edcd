import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import type { Permit } from "../../authority/permissions.ts";
import { type Request, type ServiceGroup, service } from "../service.ts";
import { requireRoomInMemory, Streams } from "../streams.ts";
import { locate, PATH, withPath } from "./locate.ts";
import { listFolder, readFile } from "./read.ts";
import { Draft, remove } from "./write.ts";

const flag = z.boolean().default(false);
const OPEN = withPath("file_read", z.object({ path: PATH, whole: flag }));
const LIST = withPath("file_read", z.object({ path: PATH }));
const WRITE = withPath("file_write", z.strictObject({ path: PATH, executable: flag, last: flag }));
const REMOVE = withPath("file_write", z.strictObject({ path: PATH, recursive: flag }));
const DRAFT = z.object({ draft: z.int(), last: flag });

/** `ctx.files`. A relative path is in the workspace, and an absolute one in a granted folder. */
export function create(): ServiceGroup {
  return {
    services: [
      service("files.open", OPEN, async (request) => {
        const { call, args, permit } = request;
        const place = await locate(request);
        const streams = call.state(Streams);
        let size = 0;
        const admit = (found: number) => {
          size = found;
          if (args.whole) requireRoomInMemory(call, place.shown, size, "Read it with files.stream().");
        };
        const download = streams.offer(readFile(place, admit, () => permit.use()));
        if (!args.whole) return { value: download };
        // The first chunk goes with the answer, so a small file takes one request.
        const bytes = await streams.read(download.stream);
        if (!bytes) return { value: null };
        if (bytes.length < size) return { value: { ...download, size }, bytes };
        streams.close(download.stream);
        return { value: null, bytes };
      }),
      service("files.list", LIST, async (request) => ({
        json: await listFolder(await locate(request), request.call),
      })),
      service("files.write", WRITE, async (request) => ({ value: await request.call.state(Drafts).begin(request) })),
      service("files.append", DRAFT, async ({ call, args, bytes }) => ({
        value: await call.state(Drafts).append(args.draft, bytes, args.last),
      })),
      service("files.abandon", DRAFT, async ({ call, args }) => ({
        value: await call.state(Drafts).abandon(args.draft),
      })),
      service("files.remove", REMOVE, async (request) => ({
        value: await remove(await locate(request), request.args.recursive),
      })),
    ],
  };
}

const MAX_OPEN = 64;

interface OpenDraft {
  draft: Draft;
  permit: Permit<"file_write">;
}

/** The files that one call is writing a piece at a time. */
class Drafts {
  /** Only those at rest: one that a request is working on belongs to that request. */
  readonly #resting = new Map<number, OpenDraft>();
  readonly #working = new Set<Promise<unknown>>();
  #last = 0;

  /** Writes a file's first piece. Gives the number under which more may follow. */
  begin(request: Request<Awaited<ReturnType<typeof WRITE>>, OpenDraft["permit"]>): Promise<number> {
    const { executable, last } = request.args;
    return this.#work(async () => {
      const place = await locate(request);
      if (this.#resting.size >= MAX_OPEN) {
        throw new GloveboxError("LIMIT_EXCEEDED", `A call can stream to ${MAX_OPEN} files at once. Finish some first.`);
      }
      if (executable && !place.bounds.isWorkspace)
        throw place.denied("cannot be made executable outside the workspace");
      const draft = await Draft.begin(place, { executable });
      return this.#write(++this.#last, { draft, permit: request.permit }, request.bytes, last);
    });
  }

  append(id: number, bytes: Uint8Array | null, isLast: boolean): Promise<number> {
    const resting = this.#resting.get(id);
    if (!resting) throw new GloveboxError("NOT_FOUND", "That file is no longer being written.");
    this.#resting.delete(id);
    return this.#work(() => this.#write(id, resting, bytes, isLast));
  }

  async abandon(id: number): Promise<void> {
    const resting = this.#resting.get(id);
    this.#resting.delete(id);
    await resting?.draft.close();
  }

  async end(): Promise<void> {
    await Promise.allSettled(this.#working);
    await Promise.allSettled([...this.#resting.keys()].map((id) => this.abandon(id)));
  }

  async #write(id: number, { draft, permit }: OpenDraft, bytes: Uint8Array | null, isLast: boolean): Promise<number> {
    try {
      permit.use();
      if (bytes) await draft.append(bytes);
      if (isLast) await draft.commit();
    } catch (error) {
      await draft.close();
      throw error;
    }
    if (isLast) await draft.close();
    else this.#resting.set(id, { draft, permit });
    return id;
  }

  #work<T>(action: () => Promise<T>): Promise<T> {
    const working = action().finally(() => this.#working.delete(working));
    this.#working.add(working);
    return working;
  }
}
