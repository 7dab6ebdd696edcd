import type { InspectedArtifact, InspectOptions, Store } from "../store/index.ts";

/** Each way from the artifact. A graph of more cannot be read, and one data set may have thousands of children. */
const MOST_ARTIFACTS = 30;
const MOST_LINKS = 8;

export interface Lineage {
  /** The artifact, then its nearest ancestors and descendants. Their `parents` are the edges. */
  artifacts: InspectedArtifact[];
  /** Ids of those whose parents or children, further from the artifact, were left out. */
  cutAt: string[];
}

/** @internal */
export function lineage({ inspect }: Store, id: string, { includePrivate }: InspectOptions): Lineage {
  const read = (each: string) => inspect.artifact(each, { includePrivate });
  const start = read(id);
  const cutAt = new Set<string>();
  const walk = (neighbours: (from: InspectedArtifact) => InspectedArtifact[]): InspectedArtifact[] => {
    const found = new Map([[id, start]]);
    // A map's iterator reaches what is added meanwhile, which makes this breadth first.
    for (const from of found.values()) {
      for (const [index, next] of neighbours(from).entries()) {
        if (found.has(next.id)) continue;
        if (index < MOST_LINKS && found.size <= MOST_ARTIFACTS) found.set(next.id, next);
        else cutAt.add(from.id);
      }
    }
    return [...found.values()].slice(1);
  };
  const limit = MOST_LINKS + 1;
  const ancestors = walk(({ parents }) => parents.slice(0, limit).map(read));
  const descendants = walk((from) => inspect.artifacts({ parent: from.id, includePrivate, limit }).items);
  return { artifacts: [start, ...ancestors, ...descendants], cutAt: [...cutAt] };
}
