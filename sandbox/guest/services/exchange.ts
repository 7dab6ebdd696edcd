import type { RequestHead } from "../../../src/protocol/network.ts";
import type { Exchange } from "../../../src/protocol/shims.ts";
import { type Carrier, takeTurn } from "./fetch-carrier.ts";
import { Transfer } from "./fetch-transfer.ts";

/** One request by the route that `fetch` takes, with none of its redirects or web streams. */
export function exchangeThroughKernel(carrier: Carrier, head: RequestHead): Exchange {
  const transfer = new Transfer(carrier);
  const turn = takeTurn(carrier.call);
  const opened = transfer.during(turn).then(() => transfer.open(head));
  const response = opened.then(() => transfer.response());
  const endTurn = () => turn.then((end) => end());
  response.then(endTurn, endTurn);
  return {
    response,
    write: (parts) => opened.then(() => transfer.during(transfer.write(parts))),
    read: () => transfer.read(),
    close: () => transfer.abort(new Error("The request was closed.")),
  };
}
