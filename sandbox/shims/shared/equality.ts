export default require<{ isDeepStrictEqual: unknown }>("assert/build/internal/util/comparisons.js");
