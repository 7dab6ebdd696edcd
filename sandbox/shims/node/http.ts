// The client. Nothing can connect to an isolate, so it has no server.
import { withLazy } from "../shared/define.ts";
import { clientOf, requests } from "../shared/http-client.ts";
import { withRefusals } from "../shared/refusal.ts";

const http = withLazy(
  { ...(host.native("builtin.constants", "http") as object), ...clientOf("http:", 80), maxHeaderSize: 16_384 },
  {
    ClientRequest: () => requests().ClientRequest,
    IncomingMessage: () =>
      require<typeof import("../shared/http-response.ts")>("../shared/http-response.ts").IncomingMessage,
    validateHeaderName: () => requests().validateHeaderName,
    validateHeaderValue: () => requests().validateHeaderValue,
    WebSocket: () => WebSocket,
  },
);

export default withRefusals("http", http);
