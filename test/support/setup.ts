import { setupEngine } from "../../host/jail/index.ts";
import { buildIfStale } from "../../scripts/build/index.mjs";

export default async function setup() {
  await buildIfStale();
  await setupEngine((line) => console.error(line));
}
