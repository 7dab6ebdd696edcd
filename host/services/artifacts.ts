import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import { CHUNK_BYTES, READ_AHEAD } from "../../src/protocol/payloads.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext, ServiceEnvironment } from "./context.ts";
import { type ServiceGroup, service } from "./service.ts";
import { requireRoomInMemory, Streams } from "./streams.ts";
import { Uploads } from "./uploads.ts";

/** Artifacts, the data that ships in the package, and large files that the operator supplies. */
export function create({ store, limits }: ServiceEnvironment): ServiceGroup {
  // An id of any other type is simply not found.
  const id = z.custom<string>().default("");
  const output = z.object({ index: z.int().min(0).lt(limits.artifactsPerResult) });

  return {
    services: [
      service("artifact.get", z.object({ id }), ({ call, args }) => ({ value: call.artifacts.get(args.id) })),
      service("artifact.list", z.unknown(), ({ call }) => list(call)),
      service("artifact.open", z.object({ id, whole: z.boolean() }), ({ call, args }) => {
        const record = call.artifacts.get(args.id);
        if (args.whole) requireRoomInMemory(call, "The artifact", record.size, "Read it with stream().");
        // A process that asks further ahead only garbles its own copy.
        return {
          value: call.state(Streams).offer(store.artifacts.stream(record, call.privateAccess, READ_AHEAD), record.size),
        };
      }),
      service("artifact.write", output, async ({ call, args, bytes }) => {
        if (bytes) await call.state(Uploads).write(args.index, bytes);
        return {};
      }),
      service("artifact.finish", output, async ({ call, args }) => ({
        value: await call.state(Uploads).finish(args.index),
      })),
      service("asset.open", z.object({ name: z.string() }), ({ call, args: { name } }) => {
        const { bundle, manifest, authority } = call.plugin;
        const asset = bundle.assets.get(name.replace(/^\.\//, ""));
        const resource = asset ? undefined : authority.resource(name);
        const size = asset?.length ?? resource?.size;
        if (size === undefined) {
          throw Object.hasOwn(manifest.resources, name)
            ? new GloveboxError(
                "UNAVAILABLE",
                `The resource ${name} is missing.\nSupply it with: glovebox plugins supply ${manifest.id} ${name} FILE`,
              )
            : new GloveboxError("NOT_FOUND", `There is no asset ${quote(name)}. List it under assets in the manifest.`);
        }
        requireRoomInMemory(call, quote(name), size, "Raise it in the manifest.");
        const source = resource ? (authority.store ?? store).content.stream(resource) : [asset as Uint8Array];
        return { value: call.state(Streams).offer(source, size) };
      }),
    ],
  };
}

/** A list of one page is the answer itself. A longer one is a stream, with a page to a line. */
function list(call: CallContext): Served {
  const pages = call.artifacts.pages()[Symbol.iterator]();
  const bytes = Buffer.from(pages.next().value ?? "[]");
  let next = pages.next();
  if (next.done && bytes.length <= CHUNK_BYTES) return { bytes };
  function* lines(): Generator<Uint8Array> {
    yield Buffer.concat([bytes, Buffer.from("\n")]);
    for (; !next.done; next = pages.next()) yield Buffer.from(`${next.value}\n`);
  }
  return { value: call.state(Streams).offer(lines()) };
}
