// One panel of bars for each row that has something to compare. Each scale is linear, and starts at zero.
import { init } from "echarts";
import { amount } from "./tables.mjs";

const COLUMN = 480;
const BAR = 20;
const HEAD = 48;
const FOOT = 18;
const INK = "#1f2328";
const MUTED = "#59636e";

function colour({ name }, { goals }) {
  if (name === "glovebox worker") return "#7fb2f0";
  return name.startsWith("glovebox") || goals.some((goal) => goal.of === name) ? "#0b5cc4" : "#aab1b9";
}

function panel(row, index, left, top) {
  const isRate = row.unit === "calls/s";
  const results = row.results.toSorted((a, b) => (isRate ? b.median - a.median : a.median - b.median));
  return {
    title: {
      ...{ left: left + 12, top, itemGap: 4 },
      text: row.title,
      subtext: `Median; ${isRate ? "longer" : "shorter"} is better`,
      textStyle: { fontSize: 14, color: INK },
      subtextStyle: { fontSize: 11, color: MUTED },
    },
    grid: {
      left: left + 140,
      top: top + HEAD,
      width: COLUMN - 250,
      height: results.length * BAR,
      outerBoundsMode: "none",
    },
    xAxis: { gridIndex: index, show: false, min: 0, max: "dataMax" },
    yAxis: {
      ...{ gridIndex: index, type: "category", inverse: true },
      data: results.map(({ name }) => name),
      axisLabel: { color: INK, interval: 0 },
      axisLine: { lineStyle: { color: "#d1d9e0" } },
    },
    series: {
      ...{ type: "bar", xAxisIndex: index, yAxisIndex: index, barWidth: 13, barMinHeight: 1, silent: true },
      data: results.map((result) => ({ value: result.median, itemStyle: { color: colour(result, row) } })),
      label: { show: true, position: "right", color: INK, formatter: ({ value }) => amount(value, row.unit) },
    },
  };
}

/** Undefined if no row has two results. */
export function drawChart(report) {
  const rows = report.rows
    .map((row) => ({ ...row, results: row.results.filter((result) => !result.error) }))
    .filter((row) => row.results.length > 1);
  if (rows.length === 0) return undefined;
  const panels = [];
  let top = 12;
  for (let at = 0; at < rows.length; at += 2) {
    const pair = rows.slice(at, at + 2);
    panels.push(...pair.map((row, side) => panel(row, at + side, side * COLUMN, top)));
    top += HEAD + Math.max(...pair.map((row) => row.results.length)) * BAR + FOOT;
  }
  const chart = init(null, null, { renderer: "svg", ssr: true, width: COLUMN * Math.min(2, rows.length), height: top });
  const parts = Object.keys(panels[0]).map((part) => [part, panels.map((each) => each[part])]);
  chart.setOption({ animation: false, backgroundColor: "#ffffff", ...Object.fromEntries(parts) });
  const svg = chart.renderToSVGString();
  chart.dispose();
  // A title for screen readers. The style sheet holds only hover rules, of no use in a picture.
  return svg.replace(">", "><title>The benchmark's medians</title>").replace(/<style.*<\/style>\n/s, "");
}
