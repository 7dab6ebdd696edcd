import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { open, plugin } from "../support/kernel.ts";
import { resolvers } from "../support/permissions.ts";
import { ENDLESS } from "./storage-support.ts";

test("while one plugin runs an endless query and another downloads an endless body, a third's calls go on", async () => {
  const server = createServer((_request, response) => {
    const more = () => response.write(Buffer.alloc(65_536), (error) => error || setImmediate(more));
    more();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const host = `127.0.0.1:${server.address().port}`;

  const sql = { permissions: ["database_access"], limits: { timeout_ms: 600_000 } };
  const query = `await ctx.db.query("SELECT 1"); const work = ctx.db.query("${ENDLESS}"); ctx.progress(0); await work;`;
  const download = `for await (const _ of (await fetch("http://${host}/")).body) ctx.progress(0);`;
  const work = `return { observations: (await ctx.db.query("SELECT 1 + 1 AS n"))[0] };`;
  const kernel = await open({
    limits: { queryTimeoutMs: 600_000, fetchBytes: 2 ** 50, requestsPerCall: 2 ** 40 },
    plugins: [
      { path: plugin("a.query", { query }, sql), grants: sql.permissions },
      {
        path: plugin("a.download", { download }, { ...sql, permissions: ["network_access"], network: [host] }),
        grants: [{ permission: "network_access", targets: [host] }],
      },
      { path: plugin("a.third", { work }, sql), grants: sql.permissions },
    ],
  });

  const stop = new AbortController();
  const endless = [];
  for (const name of ["query", "download"]) {
    const begun = resolvers();
    endless.push(kernel.call(name, {}, { signal: stop.signal, onProgress: begun.resolve }));
    await Promise.race([begun.promise, endless.at(-1).then((early) => expect.fail(JSON.stringify(early)))]);
  }
  for (let n = 0; n < 30; n++) expect((await kernel.call("work")).observations).toEqual({ n: 2 });
  stop.abort();
  expect((await Promise.all(endless)).map(({ error }) => error.code)).toEqual(["CANCELLED", "CANCELLED"]);
});
