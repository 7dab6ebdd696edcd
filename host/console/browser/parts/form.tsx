import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { useQuery } from "../hooks.ts";

/** What was typed in a form's field, or `undefined` if nothing was. */
export const typed = (form: FormData, name: string) => String(form.get(name) ?? "").trim() || undefined;

/** A form never submits itself: the content security policy would refuse that. */
export function Form(props: { look?: string; onSubmit(form: FormData): void; children: ComponentChildren }) {
  return (
    <form
      class={props.look}
      onSubmit={(event) => {
        event.preventDefault();
        props.onSubmit(new FormData(event.currentTarget));
      }}
    >
      {props.children}
    </form>
  );
}

interface FieldProps {
  label: string;
  /** A word or two beside the label. */
  note?: string;
  hint?: string;
  children(control: { id: string; "aria-describedby"?: string }): ComponentChildren;
}

export function Field({ label, note, hint, children }: FieldProps) {
  const id = useId();
  return (
    <div class="field">
      <div>
        <label for={id}>{label}</label> {note && <small>{note}</small>}
      </div>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

/** A list's filters: the query's name → its label. `children` are more controls. */
export function Filters({ by, children }: { by: Record<string, string>; children?: ComponentChildren }) {
  const { query, set } = useQuery();
  const apply = (form: FormData) => set(Object.fromEntries([...form.keys()].map((name) => [name, typed(form, name)])));
  const { cursor: _, ...applied } = query;
  return (
    <Form look="filters" onSubmit={apply} key={JSON.stringify(applied)}>
      {children}
      {Object.entries(by).map(([name, label]) => (
        <Field key={name} label={label}>
          {(control) => <input {...control} name={name} defaultValue={query[name]} spellcheck={false} />}
        </Field>
      ))}
      <div class="row">
        <button type="submit">Filter</button>
        {Object.keys(applied).length > 0 && <a href={location.pathname}>Clear</a>}
      </div>
    </Form>
  );
}

/** Shown only where there is a choice. */
export function MetricMenu(props: { label: string; names: string[]; metric: string; choose(metric: string): void }) {
  if (props.names.length < 2) return null;
  return (
    <select aria-label={props.label} value={props.metric} onChange={(event) => props.choose(event.currentTarget.value)}>
      {props.names.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
