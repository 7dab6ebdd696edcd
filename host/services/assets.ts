import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import type { ServiceEnvironment } from "./context.ts";
import { type ServiceGroup, service } from "./service.ts";
import { requireRoomInMemory, Streams } from "./streams.ts";

/** Data that ships in the package, and large files that the operator supplies. */
export function create({ store }: ServiceEnvironment): ServiceGroup {
  const open = service(z.object({ name: z.string() }), (call, { name }) => {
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
    const source = resource ? store.content.stream(resource) : [asset as Uint8Array];
    return { value: call.state(Streams).offer(source, size) };
  });
  return { requests: { open } };
}
