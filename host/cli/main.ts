#!/usr/bin/env node
import { join } from "node:path";
import { requireSqlite } from "../jail/platform.ts";
import { PACKAGE_ROOT } from "../store/layout.ts";
import { runCompiled } from "./compiled.ts";

requireSqlite();
// Each command runs other functions, so each keeps its own code.
const words = process.argv.slice(2);
const command = words.some((word) => /^(-h|--help)$/.test(word))
  ? undefined
  : words.find((word) => /^[a-z]+$/.test(word));
runCompiled(join(PACKAGE_ROOT, "dist", "cli", "commands.cjs"), command ?? "help");
