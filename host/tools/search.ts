import MiniSearch from "minisearch";
import type { Route } from "../registry/plugin.ts";
import { sharedText } from "./metadata.ts";
import type { ToolTable } from "./offer.ts";
import { relatedTerms } from "./related.ts";
import { termsOf } from "./words.ts";

/** Each field's text, and how much a match in it weighs. */
const FIELDS: Record<string, [weight: number, text: (route: Route) => string[]]> = {
  name: [2, ({ capability }) => [capability.id, ...capability.aliases]],
  description: [1, ({ capability }) => [capability.description]],
  tags: [1.5, ({ plugin: { manifest } }) => sharedText(manifest, manifest.tags)],
  useCases: [1, ({ plugin: { manifest } }) => sharedText(manifest, manifest.useCases)],
  // It is shared by all of a plugin's capabilities, so it says least about any one.
  plugin: [
    0.5,
    ({ plugin: { manifest } }) =>
      sharedText(manifest, [...new Set([manifest.id, manifest.name]), manifest.description]),
  ],
};

/** Only the start of a long text is read, so that no description or query can stall the kernel. */
const MAX_TEXT_LENGTH = 4096;

/** The stemmer knows only English. In these scripts, one wrong letter stands in for a changed ending. */
const INFLECTED = /^[\p{sc=Cyrl}\p{sc=Grek}\p{sc=Arab}\p{sc=Hebr}]{5,}$/u;

const RELATED_WEIGHT = 0.5;

export interface Match {
  route: Route;
  score: number;
}

/** BM25 over the tools' words. A search costs time for the tools that match, and none for the rest. */
export class ToolSearch {
  readonly #index = new MiniSearch<Route>({
    fields: Object.keys(FIELDS),
    extractField: (route, field) => FIELDS[field]?.[1](route).join("\n") ?? route.capability.id,
    tokenize: (text) => termsOf(text.slice(0, MAX_TEXT_LENGTH)),
    processTerm: (term) => term,
    searchOptions: {
      boost: Object.fromEntries(Object.entries(FIELDS).map(([field, [weight]]) => [field, weight])),
      fuzzy: (term) => INFLECTED.test(term) && 1,
    },
  });
  readonly #indexed = new Map<string, Route>();
  #table: ToolTable | undefined;

  /** Best first. Deprecated plugins come last, and the operator's `priority` breaks ties. */
  search(table: ToolTable, query: string): Match[] {
    if (table !== this.#table) this.#follow(table);
    const text = query.slice(0, MAX_TEXT_LENGTH);
    const terms = new Set(termsOf(text));
    const results = this.#index.search(text, {
      tokenize: () => [...terms, ...relatedTerms(text, terms)],
      boostTerm: (term) => (terms.has(term) ? 1 : RELATED_WEIGHT),
    });
    const matches = results.map(({ id, score }) => ({
      route: this.#indexed.get(id) as Route,
      // Rounded, so that the order of additions cannot undo a tie.
      score: Number(score.toPrecision(6)),
    }));
    return matches.sort(
      (a, b) =>
        isDeprecated(a) - isDeprecated(b) ||
        b.score - a.score ||
        b.route.plugin.spec.settings.priority - a.route.plugin.spec.settings.priority ||
        (a.route.capability.id < b.route.capability.id ? -1 : 1),
    );
  }

  #follow(table: ToolTable): void {
    const added = new Set(table.routes.values());
    for (const [id, route] of this.#indexed) {
      if (added.delete(route)) continue;
      this.#index.remove(route);
      this.#indexed.delete(id);
    }
    for (const route of added) {
      this.#index.add(route);
      this.#indexed.set(route.capability.id, route);
    }
    this.#table = table;
  }
}

function isDeprecated({ route }: Match): number {
  return route.plugin.manifest.deprecated ? 1 : 0;
}
