// A product that runs its customers' plugins. Both call themselves shop.report, and each sees only its own orders.
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { Kernel } from "glovebox";

const order = (id, total) => ({ id, total });
const ORDERS = { north: [order("n-1", 120), order("n-2", 80)], south: [order("s-1", 45)] };
// The tenant comes from the kernel. Never take it from the arguments, which are the plugin's.
const kernel = await Kernel.open({ api: { "orders.list": (_args, { tenantId }) => ORDERS[tenantId] } });

for (const customer of Object.keys(ORDERS)) {
  await kernel.tenants.set(customer, { mayGrant: ["user_data_access"], quota: { calls: 100, per: "minute" } });
  const { plugins } = kernel.tenant(customer);
  // An upload works the same way: pass the ZIP's bytes in place of the path.
  const { id } = await plugins.install(fileURLToPath(new URL(customer, import.meta.url)));
  await plugins.enable(id);
  await plugins.grant(id, "user_data_access", "orders.list");
}

const server = createServer(async (request, response) => {
  // A real product takes the customer from its own sign-in.
  const [, customer, page] = request.url.split("/");
  if (!Object.hasOwn(ORDERS, customer)) return response.writeHead(404).end("Try /north or /south.\n");
  response.setHeader("content-type", "application/json");
  const reply = (status, value) => response.writeHead(status).end(`${JSON.stringify(value)}\n`);
  if (page === "usage") return reply(200, await kernel.tenant(customer).usage());
  const { observations, error } = await kernel.tenant(customer).call("report");
  return error ? reply(502, { error: error.code }) : reply(200, observations);
});
server.listen(process.env.PORT ?? 8080, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => server.close(() => kernel.close()));
