import { useState } from "preact/hooks";
import { CUT_MARK } from "../../../../src/values/text.ts";
import type { Preview as Shown } from "../../preview.ts";
import { JsonText } from "../parts/json.tsx";
import { Scroller } from "../parts/layout.tsx";
import { Empty } from "../parts/states.tsx";

export function Preview({ of, name }: { of: Shown; name: string }) {
  if (of.as === "nothing") return <Nothing why={of.why} />;
  if (of.as === "image") return <Picture url={of.url} name={name} />;
  return (
    <div class="stack close">
      {of.as === "table" ? (
        <Grid rows={of.rows} />
      ) : of.as === "json" ? (
        <JsonText label="Preview" text={of.text} isCut={of.isCut} />
      ) : (
        <Scroller label="Preview" look="code">
          <pre>{of.isCut ? of.text + CUT_MARK : of.text}</pre>
        </Scroller>
      )}
      {of.isCut && <small>This is only its start. A download gives all of it, checked against its hash.</small>}
    </div>
  );
}

function Nothing({ why }: { why: string }) {
  return (
    <Empty icon="file" title="No preview">
      {why} Download it to open it in another program.
    </Empty>
  );
}

/** Always in an `img`, where an SVG can run no script and load nothing. */
function Picture({ url, name }: { url: string; name: string }) {
  const [isBroken, setBroken] = useState(false);
  if (isBroken) return <Nothing why="It is not the kind of image that it says it is." />;
  return <img class="picture" src={url} alt={name} onError={() => setBroken(true)} />;
}

function Grid({ rows: [head = [], ...rows] }: { rows: string[][] }) {
  return (
    <Scroller label="Preview" look="grid">
      <table>
        <thead>
          <tr>{head.map((cell, at) => (cell ? <th key={at}>{cell}</th> : <td key={at} />))}</tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at}>
              {row.map((cell, at) => (
                <td key={at}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}
