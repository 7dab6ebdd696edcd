import { useEffect } from "preact/hooks";
import { change } from "./api.ts";
import { capital } from "./format.ts";
import { useAction } from "./hooks.ts";
import { Card, Page } from "./parts/layout.tsx";
import { Badge } from "./parts/marks.tsx";
import { Failure, Notice, Waiting } from "./parts/states.tsx";

const PURPOSES: Record<string, string> = {
  engine: "The Node that plugin processes run on.",
  isolate: "Keeps plugin code from Node's APIs and other scopes' state.",
  process: "Holds loops, memory bombs and crashes to one plugin.",
  jail: "Keeps files, the network and processes out of reach, even after an escape.",
  python: "Runs each scope of a Python plugin behind walls of its own.",
};

export function Walls() {
  const { run, isBusy, problem, data } = useAction(() => change("doctor", {}));
  useEffect(() => void run(), []);
  const again = (
    <button type="button" aria-disabled={isBusy} onClick={() => run()}>
      Try them again
    </button>
  );
  return (
    <Page title="Walls" about="Each is tried for real, with a small program behind it." actions={again}>
      <div class="stack">
        {isBusy && <Waiting>Trying each wall…</Waiting>}
        <Failure problem={problem} />
        {data?.ok === true && <Notice tone="good">Every wall stands on this machine.</Notice>}
        {data?.ok === false && (
          <Notice tone="warn">A wall is missing. What needs it is refused until it stands.</Notice>
        )}
        <div class="halves even">
          {data?.walls.map(({ name, stands, detail, mend }) => (
            <Card
              key={name}
              title={capital(name)}
              about={PURPOSES[name]}
              actions={<Badge tone={stands ? "good" : "bad"}>{stands ? "Stands" : "Missing"}</Badge>}
            >
              <div class="body stack">
                <p class="lines">{detail}</p>
                {mend && <Notice tone="warn">{mend}</Notice>}
              </div>
            </Card>
          ))}
        </div>
      </div>
    </Page>
  );
}
