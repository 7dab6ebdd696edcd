import { errorInfo } from "../../src/errors.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { CallOptions } from "../calls/options.ts";
import type { Page } from "../store/index.ts";
import type { ToolDescriptors, ToolFormat } from "../tools/describe.ts";
import type { Artifacts } from "./artifacts.ts";
import type { LiftedMark } from "./confidential.ts";
import type { Evaluations } from "./evaluations.ts";
import type { OpenTenants } from "./open-tenants.ts";
import type { Plugins } from "./plugins.ts";
import type { Secrets } from "./secrets.ts";
import type { CallToolOptions, Selection, SelectOptions, ToolOptions } from "./tools.ts";
import type { LogEntry, LogOptions, Usage, UsageOptions } from "./usage.ts";

/** What a tenant has of each of the kernel's parts. A new method reaches tenants only once it is named here. */
const PARTS = {
  artifacts: ["put", "get", "list", "read"],
  evaluations: ["create", "list", "show", "results", "leaderboard", "close"],
  // `load`, `trust` and `unjail` refuse, and say why.
  plugins: [
    ...["install", "enable", "disable", "discard", "rollback", "remove", "list", "show"],
    ...["grant", "revoke", "supply", "load", "trust", "unjail"],
  ],
  secrets: ["set", "list", "remove"],
} as const;

type Method<Part extends keyof typeof PARTS> = (typeof PARTS)[Part][number];

/** What a kernel and a tenant have in common. */
export interface Caller {
  readonly artifacts: Pick<Artifacts, Method<"artifacts"> | "stream">;
  readonly evaluations: Pick<Evaluations, Method<"evaluations">>;
  readonly plugins: Pick<Plugins, Method<"plugins">>;
  readonly secrets: Pick<Secrets, Method<"secrets">>;
  call(capability: string, inputs?: Record<string, unknown>, options?: CallOptions): Promise<CallResult>;
  callTool(name: string, args?: unknown, options?: CallToolOptions): Promise<CallResult>;
  tools<Format extends ToolFormat>(format: Format, options?: ToolOptions): ToolDescriptors[Format][];
  select(query: string, options?: SelectOptions): Promise<Selection[]>;
  forget(who: { userId: string }): Promise<void>;
  declassify(who: { userId: string }): Promise<LiftedMark[]>;
}

/** @internal */
type Front = Caller & Pick<Tenant, "usage" | "logs">;

/** The kernel as one tenant sees it. Each method is the kernel's own, on that tenant's plugins and data. */
export class Tenant implements Caller {
  readonly id: string;
  readonly #open: OpenTenants<Front>;

  /** @internal */
  constructor(id: string, open: OpenTenants<Front>) {
    this.id = id;
    this.#open = open;
  }

  get artifacts(): Caller["artifacts"] {
    const [open, tenantId] = [this.#open, this.id];
    return {
      ...this.#part("artifacts"),
      async *stream(id, who) {
        const held = await open.hold(tenantId);
        try {
          yield* held.front.artifacts.stream(id, who);
        } finally {
          open.release(held);
        }
      },
    };
  }

  get evaluations(): Caller["evaluations"] {
    return this.#part("evaluations");
  }

  get plugins(): Caller["plugins"] {
    return this.#part("plugins");
  }

  get secrets(): Caller["secrets"] {
    return this.#part("secrets");
  }

  call(capability: string, inputs?: Record<string, unknown>, options?: CallOptions): Promise<CallResult> {
    return this.#open.using(this.id, (front) => front.call(capability, inputs, options)).catch(asResult);
  }

  callTool(name: string, args?: unknown, options?: CallToolOptions): Promise<CallResult> {
    return this.#open.using(this.id, (front) => front.callTool(name, args, options)).catch(asResult);
  }

  tools<Format extends ToolFormat>(format: Format, options?: ToolOptions): ToolDescriptors[Format][] {
    return this.#open.now(this.id).tools(format, options);
  }

  select(query: string, options?: SelectOptions): Promise<Selection[]> {
    return this.#open.using(this.id, (front) => front.select(query, options));
  }

  forget(who: { userId: string }): Promise<void> {
    return this.#open.using(this.id, (front) => front.forget(who));
  }

  declassify(who: { userId: string }): Promise<LiftedMark[]> {
    return this.#open.using(this.id, (front) => front.declassify(who));
  }

  /** What it has used, in all and by plugin, as the kernel measured it. */
  usage(options?: UsageOptions): Promise<Usage> {
    return this.#open.using(this.id, (front) => front.usage(options));
  }

  /** Its plugins' recent log lines and failures, newest first. */
  logs(options?: LogOptions): Promise<Page<LogEntry>> {
    return this.#open.using(this.id, (front) => front.logs(options));
  }

  /** An idle tenant is closed, so each method finds its part anew. */
  #part<Part extends keyof typeof PARTS>(part: Part): Caller[Part] {
    const forward =
      (name: string) =>
      (...args: unknown[]) =>
        this.#open.using(this.id, (front) =>
          Reflect.apply(Reflect.get(front[part] as object, name), front[part], args),
        );
    return Object.fromEntries(PARTS[part].map((name) => [name, forward(name)])) as unknown as Caller[Part];
  }
}

function asResult(error: unknown): CallResult {
  return failedResult(errorInfo(error));
}
