// Takes a bare clone to a built one. Quick when there is nothing to do.
import { installIfStale } from "./install.mjs";

installIfStale();
const { buildIfStale } = await import("./build/index.mjs");
await buildIfStale();
