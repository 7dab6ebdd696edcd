import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { news } from "../api.ts";

const HEIGHT = 220;
const MOST_DOTS = 150;

interface PlotProps {
  metric: string;
  /** One for each attempt. `null` where it gave no score. */
  scores: (number | null)[];
  /** The acceptance criteria's limits on this metric. */
  bounds: number[];
  /** The attempt that counts, as an index of `scores`. */
  marked?: { at: number; label: string };
}

/** In full, since uPlot's own labels stop at three decimals, and scores often differ only after those. */
function labels(ticks: number[]): string[] {
  // A tick is a sum of steps, whose last digits are only floating-point error.
  const values = ticks.map((tick) => Number(tick.toPrecision(15)));
  const [plain, scientific] = [values.map(String), values.map((value) => value.toExponential())];
  return longest(plain) > longest(scientific) + 3 ? scientific : plain;
}

const longest = (texts: string[]) => Math.max(0, ...texts.map(({ length }) => length));

/** Wide enough that no label loses its first digits. uPlot also asks before it has any labels. */
const axisWidth: uPlot.Axis.Size = (_plot, texts) => 20 + 8 * longest(texts ?? []);

/** A canvas takes no CSS variable, so the theme's colour is read from an element. */
function colour(host: HTMLElement, name: string): string {
  host.style.outlineColor = `var(--${name})`;
  return getComputedStyle(host).outlineColor;
}

function draw(host: HTMLElement, { metric, scores, bounds, marked }: PlotProps): uPlot {
  const [accent, muted, line, surface, text] = ["accent", "muted", "line", "surface", "text"].map((name) =>
    colour(host, name),
  );
  const font = `12px ${getComputedStyle(host).fontFamily}`;
  const axis = { stroke: muted, font, ticks: { show: false } };
  const dots = { show: scores.length <= MOST_DOTS, size: 8, width: 2, fill: surface };
  // With the pointer elsewhere, the legend tells of the attempt that counts, or else of the last.
  const resting = marked?.at ?? scores.length - 1;
  const score: uPlot.Series.Value = (_plot, value, _series, at) => (at === null ? scores[resting] : value) ?? "–";
  const marks = marked ? [marked] : [];
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: HEIGHT,
    cursor: { y: false, drag: { x: false, y: false } },
    scales: { x: { time: false, range: [0.5, scores.length + 0.5] } },
    axes: [
      { ...axis, size: 30, grid: { show: false }, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5] },
      { ...axis, size: axisWidth, values: (_, ticks) => labels(ticks), grid: { stroke: line, width: 1 } },
    ],
    series: [
      { label: "Attempt", value: (_, attempt) => attempt ?? resting + 1 },
      { label: metric, stroke: accent, width: 2, spanGaps: true, points: dots, value: score },
      ...marks.map(({ at, label }) => ({
        ...{ label, stroke: text, fill: text, class: "marked" },
        points: { show: true, size: 14, width: 2, stroke: surface, fill: text },
        value: () => `attempt ${at + 1}`,
      })),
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
    ...marks.map(({ at }) => attempts.map((attempt) => (attempt === at + 1 ? scores[at] : null))),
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
  const mark = props.marked ? `. ${props.marked.label}: attempt ${props.marked.at + 1}` : "";
  return <div ref={host} class="plot" role="img" aria-label={`${props.metric} over the attempts: ${summary}${mark}`} />;
}
