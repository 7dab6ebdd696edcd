/** What a piece of work gives, or the kind of error that it throws. Messages may differ from Node's. */
export async function attempt(work) {
  try {
    return await work();
  } catch (error) {
    return { threw: error.name };
  }
}

/** The same, where packages branch on the error's code. */
export async function codeOf(work) {
  try {
    return await work();
  } catch (error) {
    return { threw: error.name, code: error.code };
  }
}

export const hex = (bytes) => Buffer.from(bytes).toString("hex");
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function collect(source) {
  const chunks = [];
  for await (const chunk of source) chunks.push(chunk);
  return chunks;
}

/** Seeded, so that Node and the isolate get the same inputs. */
export function randomInts(seed) {
  let state = seed;
  return (below) => {
    state = (state * 48271) % 2147483647;
    return state % below;
  };
}

export function noise(length, seed = 1) {
  const next = randomInts(seed);
  return Uint8Array.from({ length }, () => next(256));
}
