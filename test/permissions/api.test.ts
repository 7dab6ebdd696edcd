import { permissionMatrix } from "../support/permissions.ts";

permissionMatrix("user_data_access", () => {
  let uses = 0;
  const double = ({ n }) => {
    uses++;
    return n * 2;
  };
  return {
    manifest: { api: ["double"] },
    kernel: { api: { double } },
    body: 'return ctx.api("double", { n: 21 });',
    gives: 42,
    uses: () => uses,
  };
});
