import { withRefusals } from "../shared/refusal.ts";
import { console } from "../web/console.ts";

export default withRefusals("console", console);
