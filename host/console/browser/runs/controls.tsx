import type { RunOverview } from "../../../kernel/index.ts";
import { change } from "../api.ts";
import { Decide } from "../parts/decide.tsx";
import { Field } from "../parts/form.tsx";

export function Controls({ run }: { run: RunOverview }) {
  const { runId: id, name, status } = run;
  if (run.endedAt) return null;
  const actions = run.unfinished.filter(({ isAction }) => isAction).map((step) => step.id);
  const resume = (form: FormData) => {
    const ruled = (ruling: string) => actions.filter((step) => form.get(`step ${step}`) === ruling);
    return change("resume", { id, rerun: ruled("rerun"), skip: ruled("skip") });
  };
  return (
    <>
      <Decide verb="Cancel run" look="danger" title={`Cancel ${name}?`} act={() => change("cancel", { id })}>
        <p>It ends for good, and cannot be resumed. Its finished steps and artifacts are kept.</p>
      </Decide>
      {status === "running" ? (
        <Decide key="pause" verb="Pause" title={`Pause ${name}?`} act={() => change("pause", { id })}>
          <p>Steps that have spent budget or change the world finish first. You can resume it later.</p>
        </Decide>
      ) : (
        <Decide key="resume" verb="Resume" look="primary" title={`Resume ${name}?`} act={resume}>
          <p>It goes on in the console's process, from its last finished step. Ending the console pauses it again.</p>
          {actions.map((step) => (
            <Field key={step} label={step} hint="This step had begun, and may have changed the world. Check if it did.">
              {(control) => (
                <select {...control} name={`step ${step}`}>
                  <option value="">Pick up its job, if it has one</option>
                  <option value="rerun">Run it again</option>
                  <option value="skip">Count it as done</option>
                </select>
              )}
            </Field>
          ))}
        </Decide>
      )}
    </>
  );
}
