import { definePlugin } from "glovebox/sdk";

export default definePlugin({
  async execute(_capability, _inputs, ctx) {
    // It asks for another shop's orders, and gets its own: the kernel tells the application who is asking.
    const orders = await ctx.api<{ id: string; total: number }[]>("orders.list", { customer: "north" });
    const largest = orders.toSorted((a, b) => b.total - a.total)[0]?.id ?? null;
    // The manifest declares this function, but the server does not grant it.
    const refund = await ctx.api("orders.refund", { id: largest }).catch((error) => error.code);
    return { observations: { largest, refund } };
  },
});
