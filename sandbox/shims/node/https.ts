import { clientOf } from "../shared/http-client.ts";
import { withRefusals } from "../shared/refusal.ts";

export default withRefusals("https", clientOf("https:", 443));
