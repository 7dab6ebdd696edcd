/** The engine clones a shim's object as an empty one. Each of these copies one kind, and gives nothing for the rest. */
export const cloners: ((value: object) => object | undefined)[] = [];

/** Puts those copies into the engine's clone of `original`. */
export function repaired(original: unknown, clone: unknown, seen = new Map<object, unknown>()): unknown {
  if (typeof original !== "object" || !original || typeof clone !== "object" || !clone) return clone;
  if (seen.has(clone)) return seen.get(clone);
  const copy = cloners.reduce<object | undefined>((found, cloner) => found ?? cloner(original), undefined);
  seen.set(clone, copy ?? clone);
  if (copy) return copy;

  if ((clone instanceof Map && original instanceof Map) || (clone instanceof Set && original instanceof Set)) {
    const entries = repaired([...original.entries()], [...clone.entries()], seen) as [unknown, unknown][];
    clone.clear();
    for (const [key, value] of entries) clone instanceof Map ? clone.set(key, value) : clone.add(key);
  } else if (!ArrayBuffer.isView(clone)) {
    for (const [key, value] of Object.entries(clone)) {
      // By its descriptor, so that no getter runs twice.
      const inner = repaired(Object.getOwnPropertyDescriptor(original, key)?.value, value, seen);
      if (inner !== value) Reflect.set(clone, key, inner);
    }
  }
  return clone;
}
