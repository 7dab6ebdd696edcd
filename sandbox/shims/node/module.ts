import { builtin } from "../shared/builtins.ts";
import { refusing, withRefusals } from "../shared/refusal.ts";

const bare = (id: string) => id.replace(/^node:/, "");

export default withRefusals("module", {
  builtinModules: host.native("builtin.names"),
  isBuiltin: (id: string) => host.native("builtin.exists", bare(id)),
  /** Packages were bundled beforehand, so only Node's own modules are left to find. */
  createRequire: () => Object.assign((id: string) => builtin(bare(id)), { resolve: refusing("require.resolve") }),
});
