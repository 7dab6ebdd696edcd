// Runs in the jail of a program or a server, before any of its code.
import { handOver } from "./hand-over.ts";

await handOver();
