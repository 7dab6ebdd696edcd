const DIMENSIONS = 1024;

export function wordsOf(text: string): string[] {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.match(/[\p{L}\p{N}]+/gu) ?? [];
}

/**
 * A vector of the text's three-letter pieces, so that texts spelt alike lie near each other. It needs no model, and
 * knows no meanings. To search by meaning, replace it with a call to an embedding service.
 */
export function embed(text: string): Float32Array | undefined {
  const pieces = new Set<string>();
  for (const word of wordsOf(text)) {
    for (let at = 0; at < word.length; at++) pieces.add(` ${word} `.slice(at, at + 3));
  }
  const vector = new Float32Array(DIMENSIONS);
  for (const piece of pieces) {
    const hash = fnv1a(piece);
    // With a sign, pieces that share a place cancel out on average.
    vector[hash % DIMENSIONS] = (vector[hash % DIMENSIONS] ?? 0) + (hash >>> 31 ? 1 : -1);
  }
  return vector.some(Boolean) ? vector : undefined;
}

function fnv1a(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}
