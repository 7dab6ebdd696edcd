import { useContext, useLayoutEffect } from "preact/hooks";
import type { PluginCommand } from "../../../kernel/index.ts";
import { useRead } from "../hooks.ts";
import { HoldYes } from "../parts/decide.tsx";
import { Loaded } from "../parts/states.tsx";

export function Sentences({ of }: { of: string[] }) {
  return (
    <ul class="bullets">
      {of.map((sentence) => (
        <li key={sentence}>{sentence}</li>
      ))}
    </ul>
  );
}

/**
 * What a command would do, in the kernel's words. It is asked when the dialog opens, since the page may be older, and
 * then not again, so that no sentence changes after it was read.
 */
export function Effects(asked: { id: string } & PluginCommand) {
  const plan = useRead("plan", asked);
  const hold = useContext(HoldYes);
  useLayoutEffect(() => hold(!plan.data), [plan.data]);
  return (
    <Loaded from={plan}>
      {({ effects }) => (
        <>
          <Sentences of={effects} />
          <input type="hidden" name="effects" value={JSON.stringify(effects)} />
        </>
      )}
    </Loaded>
  );
}

/** The sentences that the dialog showed. The kernel does that, or nothing. */
export function agreed(form: FormData): { effects: string[] } {
  return { effects: JSON.parse(form.get("effects") as string) };
}
