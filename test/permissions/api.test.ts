import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { open, plugin } from "../support/kernel.ts";
import { permissionMatrix, resolvers } from "../support/permissions.ts";

permissionMatrix("user_data_access", () => {
  let uses = 0;
  const double = ({ n }) => {
    uses++;
    return n * 2;
  };
  return {
    manifest: { api: ["double"] },
    kernel: { api: { double } },
    body: 'return ctx.api("double", { n: 21 });',
    python: 'return await ctx.api("double", {"n": 21})',
    gives: 42,
    uses: () => uses,
  };
});

async function caller(api, body, { declared = Object.keys(api), grants = ["user_data_access"] } = {}) {
  const path = plugin("acme.app", { run: body }, { permissions: ["user_data_access"], api: declared });
  const kernel = await open({ api, plugins: [{ path, grants }] });
  return (options) => kernel.call("run", {}, options);
}

test("the kernel, not the plugin, says who the user is", async () => {
  const whose = (_args, { userId, sessionId, pluginId }) => ({ userId, sessionId, pluginId });
  const call = await caller(
    { whose },
    'ctx.userId = "bo"; return { observations: await ctx.api("whose", { userId: "bo" }) };',
  );
  const who = { userId: "ada", sessionId: "s1" };
  expect((await call(who)).observations).toEqual({ ...who, pluginId: "acme.app" });
});

test("each function is declared and granted by name, and none is inherited", async () => {
  const api = { read: () => 1, write: vi.fn(), hidden: vi.fn() };
  const body = `const names = ["read", "write", "hidden", "constructor"];
    return { observations: { all: await Promise.all(names.map((name) => ctx.api(name).catch((error) => error.code))) } };`;
  const grants = [{ permission: "user_data_access", targets: ["read", "constructor"] }];
  const call = await caller(api, body, { declared: ["read", "write", "constructor"], grants });
  expect((await call()).observations.all).toEqual([1, "PERMISSION_DENIED", "PERMISSION_DENIED", "NOT_FOUND"]);
  expect([api.write.mock.calls, api.hidden.mock.calls]).toEqual([[], []]);
});

test.each([
  ["throws", () => Promise.reject(Object.assign(new Error("canary"), { code: "canary" }))],
  ["gives what is not data", () => ({ canary: () => 1 })],
])("when a function %s, the operator is told why and the plugin is not", async (_, broken) => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const call = await caller({ broken }, 'await ctx.api("broken").catch(console.log); await ctx.api("broken");');
  const result = await call();
  expect(result.error.code).toBe("UNAVAILABLE");
  expect(JSON.stringify(result)).not.toContain("canary");
  expect(warn.mock.calls.map(String)).toEqual([expect.stringContaining("canary")]);
  warn.mockRestore();
});

test("a function's signal aborts when the call ends", async () => {
  const begun = resolvers();
  const slow = (_args, { signal }) => new Promise(() => begun.resolve(signal));
  const controller = new AbortController();
  const calling = (await caller({ slow }, 'await ctx.api("slow");'))({ signal: controller.signal });
  const aborted = once(await begun.promise, "abort");
  controller.abort();
  await aborted;
  expect((await calling).error.code).toBe("CANCELLED");
});

test("an api that holds anything but functions is refused", async () => {
  await expect(open({ api: { orders: { list() {} } } })).rejects.toThrow("must be an object of functions");
});
