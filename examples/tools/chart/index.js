import { definePlugin } from "glovebox/sdk";
import { PNG } from "pngjs";

const [WIDTH, HEIGHT, MARGIN] = [640, 360, 20];

export default definePlugin({
  execute(_capability, { values }) {
    if (values.length === 0 || values.length > 100) return { error: "Give from 1 to 100 values." };
    const [bottom, top] = [Math.min(0, ...values), Math.max(0, ...values)];
    const rowOf = (value) => MARGIN + ((top - value) / (top - bottom || 1)) * (HEIGHT - 2 * MARGIN);
    const step = (WIDTH - 2 * MARGIN) / values.length;

    const image = new PNG({ width: WIDTH, height: HEIGHT });
    image.data.fill(255);
    for (const [index, value] of values.entries()) {
      const left = MARGIN + (index + 0.1) * step;
      fill(image, [left, left + 0.8 * step], [rowOf(Math.max(value, 0)), rowOf(Math.min(value, 0))], [37, 99, 235]);
    }
    fill(image, [MARGIN, WIDTH - MARGIN], [rowOf(0), rowOf(0) + 1], [0, 0, 0]);
    return {
      observations: { axis: { bottom, top } },
      artifacts: [{ name: "chart.png", kind: "chart", content: PNG.sync.write(image) }],
    };
  },
});

function fill(image, [left, right], [upper, lower], colour) {
  for (let y = Math.round(upper); y < Math.round(lower); y++) {
    for (let x = Math.round(left); x < Math.round(right); x++) image.data.set(colour, 4 * (y * WIDTH + x));
  }
}
