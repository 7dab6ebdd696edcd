import { GloveboxError } from "../../src/errors.ts";
import { describeFault, findJsonFault } from "../../src/values/json.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext, ServiceEnvironment } from "./context.ts";
import type { ServiceGroup } from "./service.ts";
import { eraseStores, type Whose } from "./stores/places.ts";

type Loader = () => Promise<{ create(environment: ServiceEnvironment): ServiceGroup }>;

const application: Loader = () => import("./application.ts");
const artifacts: Loader = () => import("./artifacts.ts");
const database: Loader = () => import("./database/index.ts");

/** The module that serves a request, by the first word of its name. It is loaded when a plugin first needs it. */
const MODULES = new Map<string, Loader>([
  ["api", application],
  ["artifact", artifacts],
  ["asset", artifacts],
  ["db", database],
  ["exec", () => import("./exec/index.ts")],
  ["files", () => import("./files/index.ts")],
  ["handle", application],
  ["llm", () => import("./llm/index.ts")],
  ["network", () => import("./network/index.ts")],
  ["stream", () => import("./streams.ts")],
  ["vectors", database],
]);

/** The one route from a plugin's request to the kernel's authority. */
export class Services {
  readonly environment: ServiceEnvironment;
  readonly #groups = new Map<Loader, Promise<ServiceGroup>>();

  constructor(environment: ServiceEnvironment) {
    this.environment = environment;
  }

  async serve(call: CallContext, name: string, text: string, bytes: Uint8Array | null): Promise<Served> {
    const load = MODULES.get(name.split(".", 1)[0] ?? "");
    const [, service] = (load && (await this.#group(load)).services.find(([each]) => each === name)) ?? [];
    if (!service) throw new GloveboxError("NOT_FOUND", "The kernel has no such service.");
    call.signal.throwIfAborted();
    return service.serve(call, this.#parse(text), bytes);
  }

  /** Erases workspaces, databases and vectors. Gives the bytes freed. */
  eraseStores(whose: Whose): Promise<number> {
    return eraseStores(this.environment.store.dataDir, whose);
  }

  /** Erases stores that are listed in `store.passingStores`, and takes them off that list. */
  async erasePassing(storeKeys: Iterable<string>): Promise<void> {
    for (const storeKey of storeKeys) {
      await this.eraseStores({ storeKey });
      const { store } = this.environment;
      await store.write(() => store.passingStores.remove(storeKey));
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#groups.values()].map(async (group) => (await group).close?.()));
  }

  #group(load: Loader): Promise<ServiceGroup> {
    const group = this.#groups.get(load) ?? load().then(({ create }) => create(this.environment));
    this.#groups.set(load, group);
    return group;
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
