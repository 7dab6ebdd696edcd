import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { HeldMemory } from "../budget/held.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext, ServiceEnvironment, Span } from "./context.ts";
import { readJson } from "./json.ts";
import type { Service, ServiceGroup } from "./service.ts";
import { eraseStores, usageGroups, type Whose } from "./stores/places.ts";

type Loader = () => Promise<{ create(environment: ServiceEnvironment): ServiceGroup }>;

const application: Loader = () => import("./application.ts");
const artifacts: Loader = () => import("./artifacts.ts");
const database: Loader = () => import("./database/index.ts");

/** The module that serves a request, by the first word of its name. It is loaded when a plugin first needs it. */
const MODULES = new Map<string, Loader>([
  ["api", application],
  ["artifact", artifacts],
  ["asset", artifacts],
  ["candidate", () => import("./candidates/index.ts")],
  ["db", database],
  ["exec", () => import("./exec/index.ts")],
  ["files", () => import("./files/index.ts")],
  ["handle", application],
  ["llm", () => import("./llm/index.ts")],
  ["network", () => import("./network/index.ts")],
  ["plugin", () => import("./nested.ts")],
  ["stream", () => import("./streams.ts")],
  ["vectors", database],
]);

/** The one route from a plugin's request to the kernel's authority. */
export class Services {
  readonly environment: ServiceEnvironment;
  readonly #groups = new Map<Loader, Promise<ServiceGroup>>();
  readonly #loaded = new Map<string, Service>();
  /** Settles once the call's latest request has begun. */
  readonly #beginning = new WeakMap<CallContext, Promise<void>>();

  constructor(environment: ServiceEnvironment) {
    this.environment = environment;
    environment.store.eraseFiles = (userId) => this.eraseStores({ userId });
  }

  /** It starts the work before it returns where it can, so that the supervisor's slices of time take that in. */
  async serve(call: CallContext, name: string, text: string, bytes: Uint8Array | null): Promise<Served> {
    const held: (() => void)[] = [];
    const hold = (size: number) => void held.push(call.state(HeldMemory).take(size));
    const { limits, store } = this.environment;
    const reading = { subject: "arguments", limits, scope: call.scope, tenantId: store.tenant?.id, hold } as const;
    // A call's requests begin in order, as its SQL statements must, also behind one that is slow to read.
    const earlier = this.#beginning.get(call);
    let span: Span | undefined;
    let letNextBegin: (() => void) | undefined;
    const wait = <T>(slow: Promise<T>): Promise<T> => {
      if (letNextBegin) return slow;
      const begun = new Promise<void>((resolve) => {
        letNextBegin = () => {
          if (this.#beginning.get(call) === begun) this.#beginning.delete(call);
          resolve();
        };
      });
      this.#beginning.set(call, begun);
      return slow;
    };
    try {
      if (earlier) await wait(earlier);
      const service = this.#loaded.get(name) ?? (await wait(this.#load(name)));
      call.signal.throwIfAborted();
      const read = readJson(text, reading);
      const args = read instanceof Promise ? await wait(read) : read;
      call.signal.throwIfAborted();
      letNextBegin?.();
      span = call.caller.trace?.child(name);
      return await service.serve(call, args, bytes);
    } catch (error) {
      span?.end(errorInfo(error).code);
      span = undefined;
      throw error;
    } finally {
      span?.end();
      letNextBegin?.();
      for (const free of held) free();
    }
  }

  /** Erases workspaces, databases and vectors. Gives the bytes freed. */
  async eraseStores(whose: Whose): Promise<number> {
    const { dataDir, usage } = this.environment.store;
    const bytes = await eraseStores(dataDir, whose);
    if ("storeKey" in whose) await usage.dropFiles(usageGroups(whose.storeKey));
    return bytes;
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

  async #load(name: string): Promise<Service> {
    const load = MODULES.get(name.split(".", 1)[0] ?? "");
    if (load) {
      const group = this.#groups.get(load) ?? load().then(({ create }) => create(this.environment));
      this.#groups.set(load, group);
      for (const [each, service] of (await group).services) this.#loaded.set(each, service);
    }
    const service = this.#loaded.get(name);
    if (!service) throw new GloveboxError("NOT_FOUND", "The kernel has no such service.");
    return service;
  }
}
