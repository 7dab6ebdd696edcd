// The server's connections: it drops slow ones, cancels the calls of closed ones, and lets calls finish at the end.
import { once, setMaxListeners } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { Censor } from "../kernel/censor.ts";
import { Kernel, type Scorer } from "../kernel/index.ts";
import { Dispatcher } from "./dispatch.ts";
import { Exchange } from "./exchange.ts";

export interface ServeOptions {
  /** 0 takes a free one. */
  port: number;
  listen: string;
  version: string;
  scorer?: Scorer | undefined;
  /** Gets the causes that clients are not told. */
  log(text: string): void;
}

export interface HttpService {
  url: string;
  /** Takes no more requests, and resolves once those under way have their answers. */
  close(): Promise<void>;
}

const TIMES = {
  headersTimeout: 10_000,
  connectionsCheckingInterval: 1_000,
  // `Exchange` judges a body by its pace, so that a large one may take long.
  requestTimeout: 0,
  // Longer than a proxy keeps an idle connection, or it would now and then send a request into a closing one.
  keepAliveTimeout: 65_000,
};

export async function serve(
  kernel: Kernel,
  { port, listen, version, scorer, log }: ServeOptions,
): Promise<HttpService> {
  const { limits, store } = Kernel.coreOf(kernel);
  const dispatcher = new Dispatcher(kernel, { version, scorer, censor: new Censor(store.dataDir, log) });
  const exchanges = new Set<Exchange>();
  // One signal for all of a connection's requests, since making one costs about as much as a call.
  const signals = new WeakMap<Socket, AbortSignal>();
  let isClosing = false;

  async function onRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const exchange = new Exchange(request, response, signals.get(request.socket) as AbortSignal, limits);
    exchanges.add(exchange);
    response.on("close", () => exchanges.delete(exchange));
    if (isClosing) {
      response.shouldKeepAlive = false;
      await dispatcher.refuse(exchange, new GloveboxError("UNAVAILABLE", "The server is shutting down."));
    } else await dispatcher.answer(exchange);
    exchange.dropUnread();
  }

  const server = createServer(TIMES, onRequest).on("connection", (socket) => {
    const closed = new AbortController();
    setMaxListeners(0, closed.signal);
    signals.set(socket, closed.signal);
    socket.once("close", () => closed.abort());
  });
  try {
    await once(server.listen({ port, host: listen, backlog: 4096 }), "listening");
  } catch (cause) {
    const fix = "Choose another with --port or --listen.";
    throw new GloveboxError("CONFLICT", `Port ${port} of ${listen} cannot be used: ${messageOf(cause)}. ${fix}`, {
      cause,
    });
  }
  // Such as running out of descriptors, which must not end the calls under way.
  server.on("error", (error) => log(`A connection was not accepted: ${error.message}`));

  const clock = setInterval(() => {
    for (const exchange of exchanges) {
      // A response that waits behind another on its connection never hears that it has closed.
      if (exchange.signal.aborted) exchanges.delete(exchange);
      else exchange.tick();
    }
  }, 1_000);

  const { address, family, port: bound } = server.address() as AddressInfo;
  return {
    url: `http://${family === "IPv6" ? `[${address}]` : address}:${bound}`,
    async close() {
      isClosing = true;
      server.close();
      for (const { response } of exchanges) response.shouldKeepAlive = false;
      // No call takes longer, but an upload could.
      const deadline = performance.now() + limits.maxTimeoutMs;
      while (exchanges.size > 0 && performance.now() < deadline) {
        for (const exchange of exchanges) exchange.stop?.();
        await sleep(20);
      }
      clearInterval(clock);
      server.closeAllConnections();
    },
  };
}
