// A product that runs its customers' plugins. Both call themselves shop.report, and each sees only its own orders.
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { Kernel } from "glovebox";

const ORDERS = {
  north: [
    { id: "n-1", total: 120 },
    { id: "n-2", total: 80 },
  ],
  south: [{ id: "s-1", total: 45 }],
};

const kernel = await Kernel.open({
  // The user comes from the kernel. Never take it from the arguments, which are the plugin's.
  api: { "orders.list": (_args, { userId }) => ORDERS[userId] },
});

const plugins = new Map();
for (const customer of Object.keys(ORDERS)) {
  // An upload works the same way: pass the ZIP's bytes in place of the path.
  const source = fileURLToPath(new URL(customer, import.meta.url));
  const grants = [{ permission: "user_data_access", targets: ["orders.list"], userId: customer }];
  plugins.set(customer, await kernel.plugins.load(source, { grants, storeKey: customer }));
}

const server = createServer(async (request, response) => {
  // A real product takes the customer from its own sign-in.
  const customer = request.url.slice(1);
  const plugin = plugins.get(customer);
  if (!plugin) return response.writeHead(404).end("Try /north or /south.\n");
  const { observations, error } = await plugin.call("report", {}, { userId: customer });
  response.writeHead(error ? 502 : 200, { "content-type": "application/json" });
  response.end(`${JSON.stringify(error ? { error: error.code } : observations)}\n`);
});

server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => server.close(() => kernel.close()));
