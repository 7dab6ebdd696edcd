import { type ComponentChildren, createContext } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../hooks.ts";
import { Form } from "./form.tsx";
import { Failure } from "./states.tsx";

interface Decision {
  /** On the button that opens it, and on the one that agrees. */
  verb: string;
  /** Tells apart buttons that have the same verb. */
  subject?: string;
  title: string;
  look?: "primary" | "danger";
  /** What would change, with any fields. */
  children: ComponentChildren;
  act(form: FormData): Promise<unknown>;
}

/** A part of a dialog says with this that it has nothing to show yet. Until it has, there is nothing to agree to. */
export const HoldYes = createContext((_isHeld: boolean) => {});

/** A button that shows what it would do, and does it only after a second yes. */
export function Decide(decision: Decision) {
  // Kept as it was opened, so that a refresh behind the dialog cannot change what the yes is for.
  const [asked, setAsked] = useState<Decision>();
  // The close event comes late, so it may follow the next press. Each press has its own dialog, which only it can end.
  const end = () => setAsked((now) => (now === asked ? undefined : now));
  const { verb, subject, look } = decision;
  const button = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    const element = button.current as HTMLButtonElement;
    return () => handOnFocus(element);
  }, []);
  return (
    <>
      <button
        ref={button}
        type="button"
        class={look === "primary" ? look : undefined}
        aria-label={subject && `${verb} ${subject}`}
        onClick={() => setAsked({ ...decision })}
      >
        {verb}
      </button>
      {asked && <Dialog key={asked} {...asked} onClose={end} />}
    </>
  );
}

/** A yes may take its own button off the page. The focus then goes to the nearest button that is left. */
function handOnFocus(leaving: HTMLElement): void {
  if (!leaving.parentElement?.contains(document.activeElement)) return;
  const around: HTMLElement[] = [];
  for (let each: HTMLElement | null = leaving.parentElement; each?.closest("main"); each = each.parentElement)
    around.push(each);
  queueMicrotask(() => {
    if (document.activeElement !== document.body) return;
    const nearest = around.find((each) => each.isConnected && each.querySelector("button"));
    [...(nearest?.querySelectorAll("button") ?? [])].at(-1)?.focus();
  });
}

function Dialog({ verb, title, look = "primary", children, act, onClose }: Decision & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [isHeld, hold] = useState(false);
  const close = () => dialog.current?.close();
  const { run, isBusy, problem } = useAction((form: FormData) => act(form).then(close));
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <Form look="stack" onSubmit={run}>
        <h2 id={id}>{title}</h2>
        <HoldYes.Provider value={hold}>{children}</HoldYes.Provider>
        <Failure problem={problem} />
        <div class="row end">
          <button type="button" onClick={close}>
            Go back
          </button>
          <button type="submit" class={look} disabled={isHeld} aria-disabled={isBusy}>
            {verb}
          </button>
        </div>
      </Form>
    </dialog>
  );
}
