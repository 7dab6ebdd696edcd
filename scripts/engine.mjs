// Sets up the engine for scripts, before anything is built.
import { importSource } from "./source.mjs";

export async function ensureEngine() {
  const { setupEngine } = await importSource("host/jail/setup.ts");
  return setupEngine((line) => console.error(line));
}
