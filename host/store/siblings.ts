import { GloveboxError } from "../../src/errors.ts";

interface Sibling {
  name: string;
  siblingParents?: readonly (number | string)[];
}

/** For artifacts that are added together: the indexes of each one's parents among the others. */
export function siblingParents(drafts: readonly Sibling[]): number[][] {
  const byName = new Map<string, number | undefined>();
  for (const [index, { name }] of drafts.entries()) byName.set(name, byName.has(name) ? undefined : index);

  const links = drafts.map(({ name, siblingParents = [] }) =>
    siblingParents.map((parent) => {
      const index = typeof parent === "string" ? byName.get(parent) : parent;
      if (index !== undefined && drafts[index]) return index;
      throw new GloveboxError(
        "INVALID_INPUT",
        `The parent ${JSON.stringify(parent)} of ${JSON.stringify(name)} must name exactly one of the artifacts stored with it.`,
      );
    }),
  );
  if (hasCycle(links)) {
    throw new GloveboxError("INVALID_INPUT", "An artifact cannot descend from itself. Remove one of the parent links.");
  }
  return links;
}

// Takes away artifacts that have no children left. Only a cycle can keep some from going.
function hasCycle(links: number[][]): boolean {
  const children = links.map(() => 0);
  for (const parent of links.flat()) children[parent] = (children[parent] ?? 0) + 1;
  const gone = [...children.keys()].filter((index) => children[index] === 0);
  for (const index of gone) {
    for (const parent of links[index] ?? []) {
      children[parent] = (children[parent] ?? 0) - 1;
      if (children[parent] === 0) gone.push(parent);
    }
  }
  return gone.length < links.length;
}
