import type { Json, JsonObject } from "glovebox/sdk";

interface Range {
  min: number;
  max: number;
  integer?: boolean;
  log?: boolean;
}

export type Space = Record<string, Json[] | Range>;

const RANGE_KEYS = ["min", "max", "integer", "log"];
/** Trials that are spread over the whole space before any is drawn near the best. */
const FIRST_TRIALS = 4;
const DRAWS = 200;

export function checkSpace(space: unknown): asserts space is Space {
  const entries = typeof space === "object" && space !== null && !Array.isArray(space) ? Object.entries(space) : [];
  if (entries.length === 0) throw new Error("reasoner.inputs.space is missing. Give one, such as { k: [1, 3, 5] }.");
  for (const [name, given] of entries) {
    if (Array.isArray(given) ? given.length > 0 : isRange(given)) continue;
    const range = "{ min, max, integer, log } with min below max, whole with integer, and above 0 with log";
    throw new Error(`reasoner.inputs.space.${name} must be a list of values, or ${range}.`);
  }
}

function isRange(given: Range | null): boolean {
  if (!given || !Object.keys(given).every((key) => RANGE_KEYS.includes(key))) return false;
  const { min, max, integer, log } = given;
  return [min, max].every(integer ? Number.isInteger : Number.isFinite) && min < max && !(log && min <= 0);
}

/** The next point to try, or `undefined` when none is left. It depends on nothing but its arguments. */
export function nextPoint(space: Space, seed: number, tried: JsonObject[], best?: JsonObject): JsonObject | undefined {
  const dimensions = Object.entries(space);
  if (dimensions.every(([, values]) => Array.isArray(values)))
    return gridPoint(dimensions as [string, Json[]][], tried.length);
  const seen = new Set(tried.map((point) => JSON.stringify(point)));
  const random = generator(seed + 7919 * tried.length);
  const centre = tried.length >= FIRST_TRIALS && tried.length % 3 !== 0 ? best : undefined;
  for (let draws = 0; draws < DRAWS; draws++) {
    // The reach widens while draws land on points that were tried.
    const reach = 0.15 + draws / DRAWS;
    const entries = dimensions.map(([name, dimension]) => [name, draw(dimension, random, centre?.[name], reach)]);
    const point = Object.fromEntries(entries);
    if (!seen.has(JSON.stringify(point))) return point;
  }
  return undefined;
}

function gridPoint(dimensions: [string, Json[]][], index: number): JsonObject | undefined {
  let rest = index;
  const entries = dimensions.map(([name, values]) => {
    const value = values[rest % values.length];
    rest = Math.floor(rest / values.length);
    return [name, value];
  });
  return rest === 0 ? Object.fromEntries(entries) : undefined;
}

function draw(dimension: Json[] | Range, random: () => number, centre: Json | undefined, reach: number): Json {
  if (Array.isArray(dimension)) {
    return centre !== undefined && random() > 2 * reach
      ? centre
      : (dimension[Math.floor(random() * dimension.length)] as Json);
  }
  const { min, max, integer, log } = dimension;
  const scale = log ? Math.log : (value: number) => value;
  const width = scale(max) - scale(min);
  const at =
    typeof centre === "number" ? scale(centre) + (2 * random() - 1) * reach * width : scale(min) + random() * width;
  const value = log ? Math.exp(at) : at;
  return Math.min(max, Math.max(min, integer ? Math.round(value) : Number(value.toPrecision(6))));
}

/** A Weyl sequence through MurmurHash3's finaliser: numbers in [0, 1) from a 32-bit seed. */
function generator(seed: number): () => number {
  let state = seed | 0;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}
