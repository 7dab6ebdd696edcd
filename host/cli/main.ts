#!/usr/bin/env node
import { join } from "node:path";
import { PACKAGE_ROOT } from "../store/layout.ts";
import { runCompiled } from "./compiled.ts";

// Each command runs other functions, so each keeps its own code.
const [command = "", ...words] = process.argv.slice(2);
const isPlain = /^[a-z]+$/.test(command) && !words.includes("--help") && !words.includes("-h");
runCompiled(join(PACKAGE_ROOT, "dist", "cli", "commands.cjs"), isPlain ? command : "other");
