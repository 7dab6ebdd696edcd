import dagre from "@dagrejs/dagre";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { EVALUATION_RESULT_KIND } from "../../../../src/values/artifact.ts";
import { printable } from "../../../../src/values/text.ts";
import type { Read } from "../api.ts";
import { pageOf, short } from "../format.ts";
import { Icon } from "../parts/icon.tsx";
import { Scroller } from "../parts/layout.tsx";
import { type Artifact, isPrivate } from "./list.tsx";

const NODE = { width: 212, height: 48 };

interface Point {
  x: number;
  y: number;
}

/** Leaves a parent's right side and enters a child's left, through the points that keep it clear of other nodes. */
function curve(from: Point, through: Point[], to: Point): string {
  const points = [{ x: from.x + NODE.width / 2, y: from.y }, ...through, { x: to.x - NODE.width / 2 - 7, y: to.y }];
  const path = points.map(({ x, y }, at) => {
    const last = points[at - 1];
    return last ? `C${(last.x + x) / 2} ${last.y} ${(last.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
  });
  return `${path.join("")}h5m-5 -4l5 4l-5 4`;
}

function layOut(artifacts: Artifact[]) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 10, ranksep: 64, marginx: 16, marginy: 16 });
  for (const { id } of artifacts) graph.setNode(id, { ...NODE });
  for (const { id, parents } of artifacts) {
    for (const parent of parents) if (graph.hasNode(parent)) graph.setEdge(parent, id, {});
  }
  dagre.layout(graph);
  const at = (id: string): Point => graph.node(id);
  const edges = graph.edges().map((edge) => {
    // Dagre gives a point in each gap and each rank that the edge crosses. Only the ranks hold nodes.
    const ranks = (graph.edge(edge).points as Point[]).slice(1, -1).filter((_, index) => index % 2 === 1);
    const through = ranks.flatMap(({ x, y }) => [-1, 1].map((side) => ({ x: x + (side * NODE.width) / 2, y })));
    return curve(at(edge.v), through, at(edge.w));
  });
  const { width, height } = graph.graph();
  return { at, edges, width, height };
}

/** A browser leaves a node where it is if any of it shows. Under a pointer it must stay, or the click would miss. */
function reveal({ currentTarget: node }: { currentTarget: HTMLElement }): void {
  if (node.matches(":focus-visible")) node.scrollIntoView({ block: "nearest", inline: "nearest" });
}

export function Lineage({ id, lineage: { artifacts, cutAt } }: { id: string; lineage: Read<"lineage"> }) {
  const { at, edges, width, height } = useMemo(() => layOut(artifacts), [artifacts]);
  const canvas = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const frame = canvas.current?.parentElement;
    frame?.scrollTo(at(id).x - frame.clientWidth / 2, at(id).y - frame.clientHeight / 2);
  }, [at]);
  // From left to right, which is then the keyboard's order too.
  const ordered = artifacts.toSorted((a, b) => at(a.id).x - at(b.id).x || at(a.id).y - at(b.id).y);

  return (
    <Scroller label="Lineage" look="graph">
      <div ref={canvas} style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <path d={edges.join("")} />
        </svg>
        {ordered.map((artifact) => {
          const { x, y } = at(artifact.id);
          const look = isPrivate(artifact) ? "private" : artifact.kind === EVALUATION_RESULT_KIND ? "trusted" : "plain";
          const origin = artifact.producer?.plugin ?? "supplied";
          const notes = [look !== "plain" && look, origin, cutAt.includes(artifact.id) && "more"];
          return (
            <a
              key={artifact.id}
              class={`node ${look}`}
              title={`${printable(artifact.name)} (${short(artifact.id)})`}
              href={pageOf("artifacts", artifact.id)}
              aria-current={artifact.id === id ? "page" : undefined}
              onFocus={reveal}
              style={{
                ...{ left: `${x - NODE.width / 2}px`, top: `${y - NODE.height / 2}px` },
                ...{ width: `${NODE.width}px`, height: `${NODE.height}px` },
              }}
            >
              <Icon name={({ private: "lock", trusted: "shield", plain: "file" } as const)[look]} />
              <span>
                <b>{artifact.name}</b>
                <small>{notes.filter(Boolean).join(" · ")}</small>
              </span>
            </a>
          );
        })}
      </div>
    </Scroller>
  );
}
