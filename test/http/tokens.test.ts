import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Kernel } from "../../host/kernel/index.ts";
import { Revision } from "../../host/store/revision.ts";
import { tenantFolder } from "../../host/store/tenants.ts";
import { folder } from "../support/files.ts";
import { cli, open } from "../support/kernel.ts";
import { client, serving } from "./support.ts";

const filesHolding = (dir, text) =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
    .map(({ name }) => name);

test("a token is shown once, stored only as a hash, and ends when another process revokes it", async () => {
  const { kernel, url } = await serving({ engine: false });
  const tokens = (...args) => cli(["tokens", ...args, "--json", "--data-dir", kernel.dataDir]);
  const { id, token } = (await tokens("create", "--role", "caller", "--tenant", "acme", "--user", "ada")).json;
  const ask = client(url, token);
  expect((await ask("GET /v1/tools")).status).toBe(200);

  const listed = await tokens("list");
  expect(listed.json).toMatchObject([{ id, role: "caller", tenant_id: "acme", user_id: "ada", expires_at: null }]);
  expect(listed.stdout).not.toContain(token);
  expect((await tokens("revoke", id, "--tenant", "other")).json.error.code).toBe("NOT_FOUND");
  expect((await tokens("revoke", id)).status).toBe(0);
  expect((await ask("GET /v1/tools")).status).toBe(401);

  const kept = await kernel.tokens.create({ role: "admin" });
  await kernel.close();
  expect(filesHolding(kernel.dataDir, kept.id)).not.toEqual([]);
  expect(filesHolding(kernel.dataDir, kept.token.slice(4))).toEqual([]);
});

test("a missing, wrong or expired token gets 401, in the same words", async () => {
  const { url, as } = await serving({ engine: false });
  const brief = await as({ role: "caller", expires: "1h" });
  expect((await brief("GET /v1/tools")).status).toBe(200);
  vi.spyOn(Date, "now").mockReturnValue(Date.now() + 3_600_001);
  const answers = await Promise.all([brief, client(url), client(url, "gbx_wrong")].map((ask) => ask("GET /v1/tools")));
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 401]);
  expect(new Set(answers.map(({ text }) => text)).size).toBe(1);
  expect(answers[0].headers.get("www-authenticate")).toMatch(/^Bearer/);
});

test("a token is never made wider than was meant", async () => {
  const { tokens } = await open({ engine: false });
  const wrong = [{ tenantId: undefined }, { userId: undefined }, { tenantId: "" }, { userId: "" }, { tenant: "acme" }];
  for (const more of [...wrong, { expires: "30" }, { expires: 1e300 }, { role: "root" }]) {
    await expect(tokens.create({ role: "caller", ...more })).rejects.toMatchObject({ code: "INVALID_INPUT" });
  }
  expect(await tokens.list()).toEqual([]);
  expect((await cli(["serve", "--tenant", "acme", "--data-dir", folder()])).status).toBe(2);
});

test("a removed tenant's tokens go with it, and cannot bring it back", async () => {
  const { kernel, as } = await serving({ engine: false });
  const [ask, neighbour] = [await as({ role: "admin", tenantId: "acme" }), await as({ role: "admin", tenantId: "b" })];
  expect((await ask("GET /v1/plugins")).status).toBe(200);

  // As for a request that was admitted just before the removal.
  const seen = Kernel.coreOf(kernel).store.revision.current();
  const stale = vi.spyOn(Revision.prototype, "recent").mockReturnValue(seen);
  await (await open({ engine: false, dataDir: kernel.dataDir })).tenants.remove("acme");
  expect((await ask("GET /v1/plugins")).status).toBe(401);
  stale.mockRestore();
  expect((await kernel.tenants.list()).map(({ id }) => id)).toEqual(["b"]);
  expect(existsSync(tenantFolder(kernel.dataDir, "acme"))).toBe(false);

  await kernel.tenants.set("acme");
  expect((await ask("GET /v1/plugins")).status).toBe(401);
  expect((await neighbour("GET /v1/plugins")).status).toBe(200);
});

test("a forgotten user's tokens go, and those of the same id in another tenant stay", async () => {
  const { kernel, as } = await serving({ engine: false });
  const asks = [];
  for (const where of [{}, { tenantId: "a" }, { tenantId: "b" }])
    asks.push(await as({ role: "caller", userId: "ada", ...where }));
  const statuses = () => Promise.all(asks.map(async (ask) => (await ask("GET /v1/tools")).status));
  await kernel.tenant("a").forget({ userId: "ada" });
  expect(await statuses()).toEqual([200, 401, 200]);
  await kernel.forget({ userId: "ada" });
  expect(await statuses()).toEqual([401, 401, 200]);
});
