/** A prime, so that the sampled bytes fall on no chunk's boundary in step. */
const STRIDE = 4093;

/** Reads an artifact, and sums a sample of its bytes, which proves the reading at next to no cost. */
export default async function read({ streams }, ctx) {
  const { file } = ctx.resolvedArtifacts;
  let size = 0;
  let sum = 0;
  let next = 0;
  for await (const chunk of streams ? file.stream() : [await file.bytes()]) {
    for (; next < size + chunk.length; next += STRIDE) sum += chunk[next - size];
    size += chunk.length;
  }
  return { size, sum };
}
