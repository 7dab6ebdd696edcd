import { expect, test } from "vitest";
import { open, pluginFiles } from "../support/kernel.ts";
import { resolvers } from "../support/permissions.ts";
import { install } from "./support.ts";

test("waiting tenants take turns, however many plugins each has", async () => {
  const gate = resolvers();
  const [holding, served] = [resolvers(), []];
  const api = {
    note: (_, { tenantId }) => void served.push(tenantId),
    hold: () => [holding.resolve(), gate.promise][1],
  };
  const kernel = await open({ api, limits: { processes: 1 } });
  const add = async (tenant, name, body) => {
    await kernel.tenants.set(tenant, { mayGrant: ["user_data_access"] });
    const manifest = { permissions: ["user_data_access"], api: Object.keys(api) };
    await install(
      kernel.tenant(tenant),
      { files: pluginFiles(`acme.${name}`, { [name]: body }, manifest) },
      manifest.permissions,
    );
  };
  const many = ["a", "b", "c", "d"];
  for (const name of many) await add("large", name, "await ctx.api(`note`);");
  await add("large", "hold", "await ctx.api(`hold`);");
  await add("small", "a", "await ctx.api(`note`);");
  // Bundled now, so that every call below is waiting at once. The small tenant's plugin has had the latest process.
  for (const name of many) await kernel.tenant("large").call(name);
  await kernel.tenant("small").call("a");
  served.length = 0;

  const calls = [kernel.tenant("large").call("hold")];
  await holding.promise;
  calls.push(...many.map((name) => kernel.tenant("large").call(name)), kernel.tenant("small").call("a"));
  gate.resolve();
  expect((await Promise.all(calls)).map(({ error }) => error)).toEqual(Array(6).fill(undefined));
  expect(served).toEqual(["small", ...Array(4).fill("large")]);
});
