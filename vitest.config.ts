import { defineConfig } from "vitest/config";

const shared = { globalSetup: ["test/support/setup.ts"], hookTimeout: 120_000 };

export default defineConfig({
  test: {
    // Tests start real processes and check deadlines, so files must not starve each other of CPU.
    maxWorkers: 2,
    projects: [
      {
        resolve: { alias: { "glovebox/sdk": new URL("src/sdk/index.ts", import.meta.url).pathname } },
        test: {
          ...shared,
          name: "core",
          include: ["test/**/*.test.ts"],
          exclude: ["test/system/**"],
          testTimeout: 60_000,
        },
      },
      { test: { ...shared, name: "system", include: ["test/system/**/*.test.ts"], testTimeout: 600_000 } },
    ],
  },
});
