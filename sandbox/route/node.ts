// Every Node in the jail of a program or a server runs this first, by NODE_OPTIONS.
import { routeSockets } from "./sockets.ts";

routeSockets();

// Node says only "fetch failed", and few servers pass on an error's cause.
const { fetch } = globalThis;
if (fetch) {
  globalThis.fetch = (...args) =>
    fetch(...args).catch((error) => {
      if (error?.cause?.code === "PERMISSION_DENIED") error.message += `: ${error.cause.message}`;
      throw error;
    });
}
