// Durations and sizes are the only numbers that a page rounds.
import { useState } from "preact/hooks";
import { exact, ROUNDED, rounded, roundedBytes } from "../../../../src/figures.ts";

/** A button, since neither a finger nor a keyboard can bring up a tooltip. */
function Figure({ short, full }: { short: string; full: string }) {
  const [isFull, setFull] = useState(false);
  if (!short.startsWith(ROUNDED)) return <>{short}</>;
  return (
    <button type="button" class="rounded" title={`Exactly ${full}`} onClick={() => setFull(!isFull)}>
      {isFull ? full : short}
    </button>
  );
}

function shortDuration(ms: number): string {
  if (ms < 1_000) return `${rounded(ms)} ms`;
  if (ms < 60_000) return `${rounded(ms / 1_000)} s`;
  const [step, large, small] = ms < 3_600_000 ? [1_000, "min", "s"] : [60_000, "h", "min"];
  const steps = Math.round(ms / step);
  return `${steps * step === ms ? "" : ROUNDED}${Math.floor(steps / 60)} ${large} ${steps % 60} ${small}`;
}

export const Duration = ({ ms }: { ms: number }) => <Figure short={shortDuration(ms)} full={`${exact(ms)} ms`} />;

export const Size = ({ bytes }: { bytes: number }) => <Figure short={roundedBytes(bytes)} full={`${exact(bytes)} B`} />;

/** An amount, against its limit if it has one. */
export function Spent({ name, used, limit }: { name: string; used: number; limit?: number }) {
  return (
    <div class="spent">
      <span>{name}</span>
      <span>
        <b>{exact(used)}</b> {limit !== undefined && <span class="muted">of {exact(limit)}</span>}
      </span>
      {limit !== undefined && (
        <progress
          aria-label={name}
          class={used >= limit ? "full" : undefined}
          max={limit || 1}
          value={limit ? used : 1}
        />
      )}
    </div>
  );
}
