import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (folder: string) => fileURLToPath(new URL(`${folder}/index.ts`, import.meta.url));
const shared = { globalSetup: ["test/support/setup.ts"], hookTimeout: 120_000 };

export default defineConfig({
  test: {
    // Each test starts processes of its own, so three keep two cores busy while one waits.
    maxWorkers: 3,
    projects: [
      {
        resolve: {
          alias: {
            "glovebox/sdk": source("src/sdk"),
            "glovebox/testing": source("host/testing"),
            glovebox: source("host/kernel"),
          },
        },
        test: {
          ...shared,
          name: "core",
          include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
          exclude: ["test/system/**", "**/node_modules/**"],
          testTimeout: 60_000,
          // Each start of Node would spend longer reading these than starting, and core tests stay on loopback.
          env: { NODE_EXTRA_CA_CERTS: "" },
          expect: { poll: { timeout: 30_000 } },
          isolate: false,
          runner: "test/support/runner.ts",
        },
      },
      { test: { ...shared, name: "system", include: ["test/system/**/*.test.ts"], testTimeout: 600_000 } },
    ],
  },
});
