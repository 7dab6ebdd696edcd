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
