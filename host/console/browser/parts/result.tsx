import { useState } from "preact/hooks";
import { exact } from "../../../../src/figures.ts";
import type { CallResult, LogLine } from "../../../../src/values/result.ts";
import { pageOf } from "../format.ts";
import { Size } from "./figures.tsx";
import { Icon } from "./icon.tsx";
import { JsonPart } from "./json.tsx";
import { Scroller } from "./layout.tsx";
import { Failure } from "./states.tsx";

const LINES_AT_ONCE = 500;

/** What a call gave, but for its metrics. */
export function Result({ of }: { of: CallResult }) {
  return (
    <>
      <Failure problem={of.error} />
      <JsonPart title="Observations" of={of.observations} />
      {of.artifacts.length > 0 && (
        <div>
          <h3>Artifacts</h3>
          <div class="row">
            {of.artifacts.map(({ id, name, size }) => (
              <span key={id} class="row">
                <a class="button file" href={pageOf("artifacts", id)}>
                  <Icon name="file" />
                  {name}
                </a>
                <small>
                  <Size bytes={size} />
                </small>
              </span>
            ))}
          </div>
        </div>
      )}
      <JsonPart title="Usage" of={of.resourceUsage} />
      {of.logs.length > 0 && <Logs lines={of.logs} />}
    </>
  );
}

function Logs({ lines }: { lines: LogLine[] }) {
  const [shown, setShown] = useState(LINES_AT_ONCE);
  return (
    <div>
      <h3>Logs</h3>
      <Scroller label="Logs" look="code">
        {lines.slice(0, shown).map(({ level, message }, at) => (
          <div key={at} class={`log ${level}`}>
            <span>{level}</span>
            <pre>{message}</pre>
          </div>
        ))}
        {lines.length > shown && (
          <button type="button" onClick={() => setShown(shown + LINES_AT_ONCE)}>
            Show more of {exact(lines.length)} lines
          </button>
        )}
      </Scroller>
    </div>
  );
}
