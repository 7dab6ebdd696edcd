import { createServer } from "node:http";
import { afterEach } from "vitest";

const started = [];
afterEach(async () => {
  await Promise.all(started.splice(0).map((server) => server.close()));
});

/**
 * An HTTP server on loopback, closed when the test ends. `host` is `127.0.0.1:PORT`, and `requests` has all that it
 * got. `create` makes another kind of server, such as one for HTTPS.
 */
export async function serve(handler, create = createServer) {
  const requests = [];
  const server = create((request, response) => {
    requests.push(request);
    // A handler that reads a body fails when the client leaves, as some tests mean it to.
    Promise.resolve(handler(request, response)).catch(() => response.destroy());
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address();
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  const served = { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests, close, server };
  started.push(served);
  return served;
}
