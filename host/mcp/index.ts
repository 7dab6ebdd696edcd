export { serveHttp } from "./http.ts";
export type { McpOptions } from "./session.ts";
export { serveStdio } from "./stdio.ts";
