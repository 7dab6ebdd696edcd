// The protocol's property tests, from new seeds: `npm run fuzz -- --seconds 30`.
import { sizeFlag, vitest } from "./vitest.mjs";

// Two files run side by side, each for the whole time.
const env = { GLOVEBOX_FUZZ_MS: `${sizeFlag("seconds", 600) * 1000}` };
await vitest(["--project", "core", "test/protocol/frames", "test/protocol/kernel-side", "-t", "property:"], env);
