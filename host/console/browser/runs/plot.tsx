import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { news } from "../api.ts";
import { amount } from "../format.ts";

const HEIGHT = 220;
const MOST_DOTS = 150;

interface PlotProps {
  metric: string;
  /** One for each attempt. `null` where it gave no score. */
  scores: (number | null)[];
  /** The acceptance criteria's limits on this metric. */
  bounds: number[];
}

/** uPlot's own labels stop at three decimals, and scores often differ only after those. */
const tick = (value: number) =>
  value !== 0 && Math.abs(Math.log10(Math.abs(value))) > 4 ? value.toExponential(2) : amount(value);

/** A canvas takes no CSS variable, so the theme's colour is read from an element. */
function colour(host: HTMLElement, name: string): string {
  host.style.outlineColor = `var(--${name})`;
  return getComputedStyle(host).outlineColor;
}

function draw(host: HTMLElement, { metric, scores, bounds }: PlotProps): uPlot {
  const [accent, muted, line, surface] = ["accent", "muted", "line", "surface"].map((name) => colour(host, name));
  const font = `12px ${getComputedStyle(host).fontFamily}`;
  const axis = { stroke: muted, font, ticks: { show: false } };
  const dots = { show: scores.length <= MOST_DOTS, size: 8, width: 2, fill: surface };
  // With the pointer elsewhere, the legend tells of the last attempt.
  const score: uPlot.Series.Value = (_plot, value, _series, at) => (at === null ? scores.at(-1) : value) ?? "–";
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: HEIGHT,
    cursor: { y: false, drag: { x: false, y: false } },
    scales: { x: { time: false, range: [0.5, scores.length + 0.5] } },
    axes: [
      { ...axis, size: 30, grid: { show: false }, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5] },
      { ...axis, size: 64, values: (_, ticks) => ticks.map(tick), grid: { stroke: line, width: 1 } },
    ],
    series: [
      { label: "Attempt", value: (_, attempt) => attempt ?? scores.length },
      { label: metric, stroke: accent, width: 2, spanGaps: true, points: dots, value: score },
      ...bounds.map((bound) => ({
        ...{ label: "Needed", stroke: muted, dash: [5, 5], points: { show: false } },
        value: () => bound,
      })),
    ],
  };
  // A point beyond each end, so that a bound's line crosses the whole plot.
  const attempts = Array.from({ length: scores.length + 2 }, (_, at) => at);
  const data: uPlot.AlignedData = [
    attempts,
    [null, ...scores, null],
    ...bounds.map((each) => attempts.map(() => each)),
  ];
  return new uPlot(options, data, host);
}

export function Plot(props: PlotProps) {
  const host = useRef<HTMLDivElement>(null);
  const [look, setLook] = useState({});
  useEffect(() => {
    const listening = new AbortController();
    const redraw = () => setLook({});
    news.addEventListener("theme", redraw, listening);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw, listening);
    return () => listening.abort();
  }, []);
  useEffect(() => {
    const element = host.current as HTMLElement;
    const plot = draw(element, props);
    const resizing = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      plot.destroy();
    };
  }, [JSON.stringify(props), look]);

  const given = props.scores.filter((score) => score !== null);
  const sorted = given.toSorted((a, b) => a - b);
  const summary = `first ${given[0]}, last ${given.at(-1)}, lowest ${sorted[0]}, highest ${sorted.at(-1)}`;
  return <div ref={host} class="plot" role="img" aria-label={`${props.metric} over the attempts: ${summary}`} />;
}
