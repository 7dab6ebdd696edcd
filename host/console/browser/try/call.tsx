import { useLayoutEffect } from "preact/hooks";
import type { Property } from "../../../../src/formats/schema.ts";
import { EVALUATION_RESULT_KIND } from "../../../../src/values/artifact.ts";
import { basisOf } from "../../../../src/values/holdout.ts";
import type { CallResult } from "../../../../src/values/result.ts";
import type { Capability } from "../../../kernel/index.ts";
import { change, upload } from "../api.ts";
import { useAction } from "../hooks.ts";
import { Duration } from "../parts/figures.tsx";
import { Field, Form, typed } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Card } from "../parts/layout.tsx";
import { Metrics, Status } from "../parts/marks.tsx";
import { Result } from "../parts/result.tsx";
import { Empty, Failure, Waiting } from "../parts/states.tsx";
import { Input, readInputs } from "./inputs.tsx";
import { useVisit } from "./kept.ts";

/** An evaluator's own inputs are fixed by the evaluation. A caller only names that. */
const EVALUATION: Property[] = [
  { name: "evaluation_id", type: "string", required: true, description: "The call spends one of its attempts." },
];

/** A full JSON Schema gets one field for all of its inputs. */
const WHOLE: Property[] = [{ name: "inputs", type: "object", required: false, description: "" }];

export function Call({ capability, isEvaluator }: { capability: Capability; isEvaluator: boolean }) {
  const { id, description, inputGuidance, artifactInputs, example = {} } = capability;
  const jsonSchema = isEvaluator ? undefined : capability.jsonSchema;
  const properties = isEvaluator ? EVALUATION : jsonSchema ? WHOLE : capability.inputSchema;
  const { visit, holder } = useVisit();
  const call = useAction((result: Promise<CallResult>) => result);
  useLayoutEffect(() => void (visit.call && call.run(visit.call.result)), []);

  function start(form: FormData) {
    if (call.isBusy) return;
    const flight = new AbortController();
    visit.call = { flight, result: send(form, flight.signal) };
    void call.run(visit.call.result);
  }

  async function send(form: FormData, signal: AbortSignal) {
    const read = readInputs(form, properties);
    const inputs = jsonSchema ? ((read.inputs ?? {}) as typeof read) : read;
    const who = { userId: typed(form, "user"), sessionId: typed(form, "session") };
    try {
      const stored = Object.keys(artifactInputs).map(async (name) => {
        const file = form.get(`artifact ${name}`) as File;
        return file.name ? [[name, (await upload("artifact", { name: file.name, ...who }, file, signal)).id]] : [];
      });
      const artifacts = Object.fromEntries((await Promise.all(stored)).flat());
      return await change("call", { capability: id, inputs, artifacts, ...who }, signal);
    } catch (error) {
      throw signal.aborted ? new Error("You stopped the call.") : error;
    }
  }

  const result = call.data;
  // By what only the kernel can write. The capability may have another owner by now than the form was made for.
  const isTrusted = result?.artifacts.some(({ kind }) => kind === EVALUATION_RESULT_KIND) === true;
  const outcome = result && (
    <>
      {result.durationMs > 0 && (
        <small>
          <Duration ms={result.durationMs} />
        </small>
      )}
      <Status of={result.success ? "succeeded" : "failed"} />
    </>
  );

  return (
    <div class="halves" ref={holder}>
      <Card title="Inputs" about={description}>
        <Form look="body stack" onSubmit={start}>
          {inputGuidance && <p class="muted lines">{inputGuidance}</p>}
          {properties.map((each) => (
            <Input key={each.name} property={each} example={jsonSchema ? capability.example : example[each.name]} />
          ))}
          {jsonSchema && (
            <details>
              <summary>JSON Schema</summary>
              <p class="mono lines">{JSON.stringify(jsonSchema, null, 2)}</p>
            </details>
          )}
          {Object.entries(artifactInputs).map(([name, { kind = "file", required, description }]) => (
            <Field key={name} label={name} note={required ? kind : `${kind}, optional`} hint={description}>
              {(control) => <input {...control} type="file" name={`artifact ${name}`} required={required} />}
            </Field>
          ))}
          <details>
            <summary>Call as a user</summary>
            <div class="halves">
              <Field label="User">{(control) => <input {...control} name="user" />}</Field>
              <Field label="Session">{(control) => <input {...control} name="session" />}</Field>
            </div>
          </details>
          <div class="row">
            <button type="submit" class="primary" aria-disabled={call.isBusy}>
              <Icon name="play" />
              Call
            </button>
            {call.isBusy && (
              <button type="button" onClick={() => visit.call?.flight.abort()}>
                Stop
              </button>
            )}
          </div>
        </Form>
      </Card>
      <Card
        title="Result"
        actions={
          <div class="row" role="status">
            {outcome}
          </div>
        }
      >
        <div class="body stack">
          <Failure problem={call.problem} />
          {call.isBusy && <Waiting>Calling…</Waiting>}
          {result && <Metrics of={result.metrics} trusted={isTrusted} bases={[basisOf(result.observations)]} />}
          {result && <Result of={result} />}
          {!result && !call.isBusy && !call.problem && (
            <Empty icon="play" title="No call yet">
              Fill in the inputs and press Call. The result and the logs appear here.
            </Empty>
          )}
        </div>
      </Card>
    </div>
  );
}
