// All that takes a POST: what changes something, runs a plugin, or is too costly to be a read.
import * as z from "zod";
import { limitExceeded } from "../../src/limits.ts";
import { isObject } from "../../src/values/json.ts";
import type { Kernel } from "../kernel/index.ts";
import type { Downloads } from "./downloads.ts";
import { flag, id, names, operation, optionalText, permission } from "./operation.ts";
import { head } from "./preview.ts";

const who = { userId: optionalText, sessionId: optionalText };
/** The code that the operator was looking at. */
const seen = { id, digest: z.string() };
/** The same, where two versions were on show. */
const seenVersion = { ...seen, version: optionalText };

/** The kernel's account, as the dialog showed it. */
const effects = names;

/** Kept as it came, since a copy would lose a key called `__proto__`. The kernel checks what it holds. */
const record = <Value>() => z.custom<Record<string, Value>>(isObject);

export function changes(kernel: Kernel, downloads: Downloads) {
  const { plugins, secrets, runs, inspect } = kernel;

  return {
    enable: operation({ ...seenVersion, keepAuthority: flag, effects }, ({ id, ...options }) =>
      plugins.enable(id, options),
    ),
    disable: operation({ id, effects }, ({ id, ...shown }) => plugins.disable(id, shown)),
    discard: operation({ ...seen, effects }, ({ id, ...shown }) => plugins.discard(id, shown)),
    rollback: operation({ ...seen, effects }, ({ id, ...shown }) => plugins.rollback(id, shown)),
    remove: operation({ id, effects }, ({ id, ...shown }) => plugins.remove(id, shown)),

    grant: operation(
      { ...seenVersion, permission, targets: names, userId: optionalText, effects },
      ({ id, permission, targets, ...options }) => plugins.grant(id, permission, targets, options),
    ),
    revoke: operation({ id, permission }, ({ id, permission }) => plugins.revoke(id, permission)),
    revokeOne: operation({ id, permission, targets: names, ...who }, ({ id, permission, ...reach }) =>
      plugins.revoke(id, permission, { ...reach, exactly: true }),
    ),
    allow: operation({ ...seenVersion, decision: z.enum(["trust", "unjail"]) }, ({ id, decision, ...code }) =>
      plugins[decision](id, code),
    ),
    withdraw: operation({ id, decision: z.enum(["trust", "unjail"]) }, ({ id, decision }) =>
      plugins[decision](id, { off: true }),
    ),
    setSecret: operation({ ...seenVersion, name: id, value: z.string() }, ({ id, name, value, ...code }) =>
      secrets.set(id, name, value, code),
    ),
    removeSecret: operation({ id, name: id }, ({ id, name }) => secrets.remove(id, name)),

    call: operation(
      { capability: id, inputs: record<unknown>(), artifacts: record<string>(), ...who },
      ({ capability, inputs, ...options }, signal) => kernel.call(capability, inputs, { ...options, signal }),
    ),

    pause: operation({ id }, ({ id }) => runs.pause(id)),
    cancel: operation({ id }, ({ id }) => runs.cancel(id)),
    // It answers once the run is going again. From then on every outcome is in the run's report.
    resume: operation(
      { id, rerun: names, skip: names },
      ({ id, ...rulings }) =>
        new Promise<string>((onStart, reject) => void runs.resume(id, { ...rulings, onStart }).catch(reject)),
    ),

    // Not `close`, which would also end an evaluation that is still open.
    scoreFinals: operation({ id }, async ({ id }) => (await kernel.evaluations.leaderboard(id)).length),

    download: operation({ id, includePrivate: flag }, ({ id, includePrivate }, signal) =>
      downloads.offer(id, includePrivate, signal),
    ),
    verify: operation({}, () => kernel.verify()),
    doctor: operation({}, () => inspect.walls()),
  };
}

export type Changes = ReturnType<typeof changes>;

/** Changes whose request body is a file. */
export function uploads({ plugins, artifacts, inspect }: Kernel, body: AsyncIterable<Uint8Array>) {
  async function zip(): Promise<Uint8Array> {
    const { limits } = inspect;
    const bytes = await head(body, limits.zipBytes + 1);
    if (bytes.length > limits.zipBytes) throw limitExceeded("The ZIP is too large", limits, "zipBytes");
    return bytes;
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
