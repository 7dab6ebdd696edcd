import { definePlugin } from "glovebox/sdk";

export default definePlugin({
  async execute(_capability, _inputs, ctx) {
    const orders = await ctx.api<{ total: number }[]>("orders.list");
    return { observations: { orders: orders.length, revenue: orders.reduce((sum, { total }) => sum + total, 0) } };
  },
});
