// Small things that stand inside a line.
import type { ComponentChildren } from "preact";
import { describeBasis, type ScoreBasis } from "../../../../src/values/holdout.ts";
import { capital } from "../format.ts";
import { Icon, type IconName } from "./icon.tsx";
import type { Tone } from "./states.tsx";

export function Badge(props: { tone?: Tone | "private" | "live"; icon?: IconName; children: ComponentChildren }) {
  return (
    <span class={`badge ${props.tone ?? "plain"}`}>
      {props.icon && <Icon name={props.icon} />}
      {props.children}
    </span>
  );
}

const TONES: Record<string, Tone | "live"> = {
  ...{ enabled: "good", succeeded: "good", running: "live", loading: "live", updating: "live", initializing: "live" },
  ...{ open: "good", warn: "warn" },
  ...{ deprecated: "warn", paused: "warn", interrupted: "warn", rejected: "warn", error: "bad", failed: "bad" },
};

export const Status = ({ of }: { of: string }) => <Badge tone={TONES[of]}>{capital(of)}</Badge>;

export const Private = () => (
  <Badge tone="private" icon="lock">
    Private
  </Badge>
);

interface MetricsProps {
  of: Record<string, number>;
  trusted: boolean;
  /** Of each trusted score among them. Where there are several, each is named by its evaluation. */
  bases?: ((ScoreBasis & { evaluationId?: string }) | null | undefined)[];
  /** In place of `bases`. */
  note?: string;
}

/** The two kinds differ in words, shape and colour, so that no one cue has to be noticed. */
export function Metrics({ of, trusted, bases = [], note }: MetricsProps) {
  const [shown, left] = [Object.entries(of).slice(0, 24), Object.keys(of).length - 24];
  if (shown.length === 0) return null;
  const notes = bases.flatMap((basis) => {
    if (!trusted || !basis) return [];
    return bases.length > 1 ? `${basis.evaluationId}: ${describeBasis(basis)}` : capital(describeBasis(basis));
  });
  return (
    <span class={`metrics ${trusted ? "trusted" : "claimed"}`}>
      <span class="values">
        <span class="source">
          {trusted && <Icon name="shield" />}
          {trusted ? "Trusted" : "Self-reported"}
        </span>
        {shown.map(([name, value]) => (
          <span key={name}>
            {name} <b>{String(value)}</b>
          </span>
        ))}
        {left > 0 && <span>and {left} more</span>}
      </span>
      {(note ? [note] : notes).map((each) => (
        <small key={each}>{each}</small>
      ))}
    </span>
  );
}

const CLOCK = new Intl.DateTimeFormat(undefined, {
  ...{ month: "short", day: "numeric" },
  ...{ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" },
});

export function Time({ at }: { at: number | string }) {
  const date = new Date(at);
  const isThisYear = date.getFullYear() === new Date().getFullYear();
  return (
    <time dateTime={date.toISOString()} title={date.toISOString()}>
      {isThisYear ? CLOCK.format(date) : date.toLocaleDateString(undefined, { dateStyle: "medium" })}
    </time>
  );
}

/** One click selects all of it. */
export const Hash = ({ of }: { of: string }) => <code class="hash">{of}</code>;
