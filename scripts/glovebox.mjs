await import("./ready.mjs");
// npm runs scripts in the package's root, but paths in the arguments mean the user's folder.
process.chdir(process.env.INIT_CWD ?? ".");
await import("../dist/cli.js");
