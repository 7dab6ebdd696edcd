#!/usr/bin/env node
import Module from "node:module";
import { join } from "node:path";
import { requireSqlite } from "../jail/platform.ts";
import { cacheDir } from "../store/layout.ts";

// Node 22 and later can keep compiled code. Not in their default place, a temporary folder that all users can write.
(Module as { enableCompileCache?(folder: string): unknown }).enableCompileCache?.(join(cacheDir(), "compiled"));
requireSqlite();
await import("./execute.ts");
