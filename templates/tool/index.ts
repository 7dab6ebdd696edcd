import { definePlugin } from "glovebox/sdk";
import type { Calls } from "./plugin.types.ts";

export default definePlugin<Calls>({
  execute(_capability, inputs) {
    if (inputs.top < 0) return { error: { code: "BAD_TOP", message: "top must be 0 or more." } };

    const words = inputs.text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
    const counts = new Map<string, number>();
    for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
    const ranked = [...counts].sort((a, b) => b[1] - a[1]);

    return {
      metrics: { words: words.length },
      observations: { commonest: ranked.slice(0, inputs.top).map(([word]) => word) },
      artifacts: [{ name: "counts.json", kind: "word_counts", content: JSON.stringify(ranked) }],
    };
  },
});
