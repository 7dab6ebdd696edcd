import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { nearest, quote } from "../../src/formats/wording.ts";
import type { LoadedPlugin, Route } from "./plugin.ts";

export function namesOf({ capabilities }: Manifest): string[] {
  return capabilities.flatMap(({ id, aliases }) => [id, ...aliases]);
}

/** Which plugin has which id, capability and alias. A name has one owner. */
export class Names {
  readonly #plugins = new Map<string, LoadedPlugin>();
  readonly #routes = new Map<string, Route>();

  constructor(plugins: Iterable<LoadedPlugin> = []) {
    for (const plugin of plugins) this.add(plugin);
  }

  get plugins(): LoadedPlugin[] {
    return [...this.#plugins.values()];
  }

  plugin(id: string): LoadedPlugin | undefined {
    return this.#plugins.get(id);
  }

  route(name: string): Route | undefined {
    return this.#routes.get(name);
  }

  /** Throws `CONFLICT` if any of its names belongs to a plugin other than `replacing`. */
  checkFree(manifest: Manifest, replacing?: LoadedPlugin): void {
    const twin = this.#plugins.get(manifest.id);
    if (twin && twin !== replacing) throw taken(`The id ${manifest.id}`, twin);
    for (const name of namesOf(manifest)) {
      const owner = this.#routes.get(name)?.plugin;
      if (owner && owner !== replacing) throw taken(`The capability ${name} of ${manifest.id}`, owner);
    }
  }

  add(plugin: LoadedPlugin, replacing?: LoadedPlugin): void {
    this.checkFree(plugin.manifest, replacing);
    if (replacing) this.remove(replacing);
    this.#plugins.set(plugin.manifest.id, plugin);
    for (const [name, route] of plugin.routes) this.#routes.set(name, route);
  }

  remove(plugin: LoadedPlugin): void {
    this.#plugins.delete(plugin.manifest.id);
    for (const name of plugin.routes.keys()) this.#routes.delete(name);
  }

  get routeNames(): string[] {
    return [...this.#routes.keys()];
  }
}

export function noSuchCapability(name: unknown, known: string[]): GloveboxError {
  const match = typeof name === "string" ? nearest(name, known) : undefined;
  const fix = match ? `Did you mean ${quote(match)}?` : "Check that its plugin is loaded, or installed and enabled.";
  return new GloveboxError("NOT_FOUND", `There is no capability ${quote(name)}. ${fix}`);
}

function taken(what: string, { manifest, spec }: LoadedPlugin): GloveboxError {
  const owner = {
    builtin: `the built-in plugin ${manifest.id}. Choose another name`,
    installed: `the installed plugin ${manifest.id}. Choose another name, or run: glovebox plugins disable ${manifest.id}`,
    path: `${manifest.id} (${spec.path}). Choose another name, or load only one of them`,
    loaded: `${manifest.id}. Choose another name`,
  };
  const whose = spec.decisions.isLent
    ? `the operator's plugin ${manifest.id}. Choose another name`
    : owner[spec.origin];
  return new GloveboxError("CONFLICT", `${what} is taken by ${whose}.`);
}

/** For a plugin that claims no names. */
export function routeOf({ routes }: LoadedPlugin, name: string): Route {
  const route = routes.get(name);
  if (route) return route;
  throw noSuchCapability(name, [...routes.keys()]);
}
