import { withRefusals } from "../shared/refusal.ts";
import { Performance, performance } from "../web/performance.ts";

export default withRefusals("perf_hooks", { Performance, performance });
