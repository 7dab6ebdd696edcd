import { buildIfStale } from "../../scripts/build/index.mjs";

export default async function setup() {
  await buildIfStale();
}
