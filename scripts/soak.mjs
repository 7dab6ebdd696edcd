// The soak test at full size: `npm run soak -- --calls 50000` for less.
import { sizeFlag, vitest } from "./vitest.mjs";

await vitest(["--project", "system", "test/system/soak"], { GLOVEBOX_SOAK_CALLS: `${sizeFlag("calls", 1_000_000)}` });
