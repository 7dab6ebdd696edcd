import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { readOptions } from "../../src/formats/options.ts";
import { list } from "../../src/formats/shape.ts";
import { nearest, quote } from "../../src/formats/wording.ts";
import type { LoadedPlugin, Route } from "../registry/plugin.ts";
import { toolName } from "./names.ts";

/** These serve runs, and an attempt at an evaluation spends a budget. So a model gets them only on request. */
const WITHHELD_TYPES = ["evaluator", "executor", "reasoner"] as const;
export type WithheldType = (typeof WITHHELD_TYPES)[number];

/** Which tools a model is offered. */
export interface OfferOptions {
  /** Plugin types that are otherwise withheld. */
  include?: readonly WithheldType[];
  /** Only these capabilities, by id. */
  capabilities?: readonly string[];
}

export type Offer = (route: Route) => boolean;

const OPTIONS = z.object({ include: list(z.enum(WITHHELD_TYPES)), capabilities: z.array(z.unknown()).optional() });

export function readOffer(options: OfferOptions): Offer {
  const { include, capabilities } = readOptions(OPTIONS, options, "the options for tools");
  const withheld: string[] = WITHHELD_TYPES.filter((type) => !include.includes(type));
  const only = capabilities && new Set(capabilities);
  return ({ plugin, capability }) =>
    !capability.generatesTargets && !withheld.includes(plugin.manifest.type) && (!only || only.has(capability.id));
}

/** Every capability of the enabled plugins, by its tool name, at one moment. */
export class ToolTable {
  /** In the order of the names, so that a provider's prompt cache outlasts a restart. */
  readonly routes: ReadonlyMap<string, Route>;

  constructor(plugins: readonly LoadedPlugin[]) {
    const routes = plugins.flatMap((plugin) => [...new Set(plugin.routes.values())]);
    const named = routes.map((route) => [toolName(route.capability.id), route] as const);
    this.routes = new Map(named.sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  /** A withheld tool gets the same error as a made-up one. */
  find(name: string, offer: Offer): Route {
    const route = this.routes.get(name);
    if (route && offer(route)) return route;
    const offered = [...this.routes].filter(([, each]) => offer(each)).map(([each]) => each);
    const match = typeof name === "string" ? nearest(name, offered) : undefined;
    const fix = match ? `Did you mean ${quote(match)}?` : "Use one of the tools that are offered.";
    throw new GloveboxError("NOT_FOUND", `There is no tool ${quote(name)}. ${fix}`);
  }
}
