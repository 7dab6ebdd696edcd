import { definePlugin } from "glovebox/sdk";

export default definePlugin<{ values: number[] }>({
  execute(_capability, { values }) {
    if (values.length === 0) return { error: { code: "EMPTY", message: "Give at least one number." } };
    return { metrics: { mean: values.reduce((sum, value) => sum + value) / values.length } };
  },
});
