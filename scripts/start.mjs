await import("./ready.mjs");
await import("../examples/penguins/start.mjs");
