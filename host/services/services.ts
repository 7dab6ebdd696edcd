import { GloveboxError } from "../../src/errors.ts";
import { describeFault, findJsonFault } from "../../src/values/json.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext, ServiceEnvironment } from "./context.ts";
import { eraseDatabases } from "./database/places.ts";
import type { ServiceGroup } from "./service.ts";
import { eraseStores, type Whose } from "./stores/places.ts";

type GroupModule = { create(environment: ServiceEnvironment): ServiceGroup };

/** Everything that a plugin can ask of the kernel. A group is loaded when a plugin first needs it. */
const GROUPS: Record<string, () => Promise<GroupModule>> = {
  artifact: () => import("./artifacts.ts"),
  asset: () => import("./assets.ts"),
  stream: () => import("./streams.ts"),
  files: () => import("./files/index.ts"),
  network: () => import("./network/index.ts"),
  exec: () => import("./exec/index.ts"),
  db: () => import("./database/index.ts"),
  vectors: () => import("./vectors/index.ts"),
  api: () => import("./api.ts"),
  llm: () => import("./llm/index.ts"),
  handle: () => import("./handles.ts"),
};

/** The one route from a plugin's request to the kernel's authority. */
export class Services {
  readonly environment: ServiceEnvironment;
  readonly #groups = new Map<string, Promise<ServiceGroup>>();

  constructor(environment: ServiceEnvironment) {
    this.environment = environment;
  }

  async serve(call: CallContext, name: string, text: string, bytes: Uint8Array | null): Promise<Served> {
    const [, groupName = "", request = ""] = /^([a-z]{1,16})\.([a-zA-Z]{1,16})$/.exec(name) ?? [];
    const group = await this.#group(groupName);
    if (!group || !Object.hasOwn(group.requests, request)) {
      throw new GloveboxError("NOT_FOUND", "The kernel has no such service.");
    }
    call.signal.throwIfAborted();
    return group.requests[request]?.(call, this.#parse(text), bytes) ?? {};
  }

  /** Erases workspaces, databases and vectors. Gives the bytes freed. */
  async eraseStores(whose: Whose): Promise<number> {
    const { dataDir } = this.environment.store;
    return (await eraseDatabases(dataDir, whose)) + (await eraseStores(dataDir, whose));
  }

  /** Erases stores that are listed in `store.passingStores`, and takes them off that list. */
  async erasePassing(storeKeys: Iterable<string>): Promise<void> {
    for (const storeKey of storeKeys) {
      await this.eraseStores({ storeKey });
      this.environment.store.passingStores.remove(storeKey);
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#groups.values()].map(async (group) => (await group).close?.()));
  }

  #group(name: string): Promise<ServiceGroup> | undefined {
    if (!this.#groups.has(name) && Object.hasOwn(GROUPS, name)) {
      const module = GROUPS[name]?.() as Promise<GroupModule>;
      this.#groups.set(
        name,
        module.then(({ create }) => create(this.environment)),
      );
    }
    return this.#groups.get(name);
  }

  #parse(text: string): unknown {
    let args: unknown;
    try {
      args = JSON.parse(text);
    } catch {
      throw new GloveboxError("INVALID_INPUT", "A request's arguments must be JSON.");
    }
    const fault = findJsonFault(args, this.environment.limits.valueDepth);
    if (fault) throw new GloveboxError("INVALID_INPUT", `${describeFault("arguments", fault)}.`);
    return args;
  }
}
