import { withLazy } from "../shared/define.ts";
import { clearTimeout, setImmediate, setInterval, setTimeout } from "../web/timers.ts";

export default withLazy(
  { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval: clearTimeout, clearImmediate: clearTimeout },
  { promises: () => require("./timers-promises.ts") },
);
