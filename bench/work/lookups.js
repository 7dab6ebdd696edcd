/** Asks the caller for one value after another. */
export default async function lookups({ n, count }, ctx) {
  let sum = 0;
  for (let key = 0; key < count; key++) sum += await ctx.cache.get(key);
  return { n, sum };
}
