// Requests whose body is a file.
import { limitExceeded } from "../../src/limits.ts";
import type { Kernel } from "../kernel/index.ts";
import { id, operation, optionalText } from "./operation.ts";

export function uploads({ plugins, artifacts, inspect }: Kernel, body: AsyncIterable<Uint8Array>) {
  async function zip(): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      if (size > inspect.limits.zipBytes) throw limitExceeded("The ZIP is too large", inspect.limits, "zipBytes");
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  return {
    review: operation({}, async () => inspect.package(await zip())),
    install: operation({}, async () => plugins.install(await zip())),
    supply: operation({ id, name: id }, ({ id, name }) => plugins.supply(id, name, body)),
    artifact: operation({ name: id, userId: optionalText, sessionId: optionalText }, ({ name, ...who }) =>
      artifacts.put({ name, content: body }, who),
    ),
  };
}

export type Uploads = ReturnType<typeof uploads>;
