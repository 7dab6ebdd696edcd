import * as z from "zod";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { optionalText, optionsOf, readOptions, wholeNumber } from "../../src/formats/options.ts";
import { COST_TIERS, type CostTier } from "../../src/metadata/enums.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import { namedScope } from "../../src/values/scope.ts";
import type { CallOptions } from "../calls/options.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import { callTool } from "../tools/call.ts";
import { declarationsOf } from "../tools/declarations.ts";
import { checkToolFormat, describeTool, type ToolDescriptors, type ToolFormat } from "../tools/describe.ts";
import { realFolder } from "../tools/files.ts";
import { toolName } from "../tools/names.ts";
import { type OfferOptions, readOffer, ToolTable } from "../tools/offer.ts";
import { runScript } from "../tools/script.ts";
import type { ToolSearch } from "../tools/search.ts";
import type { Core } from "./core.ts";

/** Give the same to `tools` and to `callTool`. */
export interface ToolOptions extends OfferOptions {
  /** A folder. An artifact argument may then be the path of a file in it. */
  files?: string;
}

export interface CallToolOptions extends ToolOptions, CallOptions {}

export interface SelectOptions extends OfferOptions {
  /** The dearest tier to allow. */
  maxCost?: CostTier;
  /** Default: 5. */
  topK?: number;
  /** Who will call. A plugin that has tripped for them is left out. */
  userId?: string;
  sessionId?: string;
}

export interface Selection {
  /** Its id. */
  capability: string;
  score: number;
}

// `readOffer` checks these two.
const OFFER = { include: z.unknown().optional(), capabilities: z.unknown().optional() };
const TOOLS = optionsOf({ ...OFFER, files: optionalText });
const SELECT = optionsOf({
  ...OFFER,
  maxCost: z.enum(COST_TIERS).optional(),
  topK: wholeNumber(0),
  userId: optionalText,
  sessionId: optionalText,
});

/** No nested call reaches the types that `include` adds, so a script is not offered them. */
function forScripts<Options extends OfferOptions>(options: Options): Options {
  readOffer(options);
  return { ...options, include: undefined };
}

/** @internal */
export class Tools {
  readonly #core: Core;
  #table: ToolTable | undefined;
  #runner: Promise<LoadedPlugin> | undefined;
  #search: Promise<ToolSearch> | undefined;

  constructor(core: Core) {
    this.#core = core;
    core.registry.watch(() => {
      this.#table = undefined;
    });
  }

  describe<Format extends ToolFormat>(format: Format, options: ToolOptions): ToolDescriptors[Format][] {
    checkToolFormat(format);
    readOptions(TOOLS, options, "tools()");
    const offer = readOffer(options);
    const folder = options.files === undefined ? undefined : realFolder(options.files);
    const { routes } = this.#current();
    const listed = options.capabilities?.flatMap((id) => routes.get(toolName(String(id))) ?? []) ?? routes.values();
    return [...new Set(listed)]
      .filter(offer)
      .map(({ plugin, capability }) => describeTool(plugin.manifest, capability, format, folder));
  }

  declare(options: ToolOptions): string {
    return declarationsOf(this.describe("mcp", forScripts(options)));
  }

  async call(name: string, args: unknown, given: CallToolOptions): Promise<CallResult> {
    const { calls, services } = this.#core;
    try {
      const { offer: _, ...call } = this.#read(given);
      return await callTool(calls, services.environment, { ...call, name, args });
    } catch (error) {
      return failedResult(errorInfo(error));
    }
  }

  async runCode(source: string, given: CallToolOptions): Promise<CallResult> {
    const { calls, registry } = this.#core;
    try {
      const { offer, ...script } = this.#read(forScripts(given));
      this.#runner ??= registry.opener.scriptRunner();
      const runner = await this.#runner;
      const offered = [...this.#current().routes].filter(([, route]) => offer(route));
      return await runScript(calls, { ...script, source, runner, offered });
    } catch (error) {
      return failedResult(errorInfo(error));
    }
  }

  async select(query: string, options: SelectOptions): Promise<Selection[]> {
    const { maxCost = "expensive", topK = 5, userId, sessionId } = readOptions(SELECT, options, "select()");
    if (typeof query !== "string") throw new GloveboxError("INVALID_INPUT", "The query must be text.");
    const tiers = COST_TIERS.slice(0, COST_TIERS.indexOf(maxCost) + 1);
    const offer = readOffer(options);
    const { fairnessKey } = namedScope(options);
    const isNamed = userId !== undefined || sessionId !== undefined;

    this.#search ??= import("../tools/search.ts").then(({ ToolSearch }) => new ToolSearch());
    const search = await this.#search;
    const now = performance.now();
    // A named caller goes by their own record, so that another's failures hide nothing from them.
    const works = ({ health, phase, ready }: LoadedPlugin) =>
      !health.isResting(fairnessKey, now) &&
      (isNamed
        ? phase !== "failed" || ready !== undefined
        : phase !== "failed" && now >= (health.firstTrialAt(now) ?? 0));
    return search
      .search(this.#current(), query)
      .filter(({ route }) => offer(route) && tiers.includes(route.plugin.manifest.costTier) && works(route.plugin))
      .slice(0, topK)
      .map(({ route, score }) => ({ capability: route.capability.id, score }));
  }

  #read({ include, capabilities, files, ...options }: CallToolOptions) {
    const { registry } = this.#core;
    const offer = readOffer({ include, capabilities });
    const catalogue: Catalogue = {
      resolve: (tool) => {
        registry.followIfDue();
        const route = this.#table?.routes.get(tool);
        return route && offer(route) ? route : this.#current().find(tool, offer);
      },
      plugin: (id) => registry.plugin(id),
      callees: registry,
    };
    return { offer, catalogue, options, folder: files === undefined ? undefined : realFolder(files) };
  }

  #current(): ToolTable {
    // Reading the names takes in other processes' changes, and any change drops the table.
    const { names } = this.#core.registry;
    this.#table ??= new ToolTable(names.plugins);
    return this.#table;
  }
}
