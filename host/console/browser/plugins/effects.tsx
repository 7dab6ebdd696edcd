import type { PluginCommand } from "../../../kernel/index.ts";
import { CALM, useRead } from "../hooks.ts";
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

/** What a command would do, in the kernel's words. It is asked when the dialog opens, since the page may be older. */
export function Effects(asked: { id: string } & PluginCommand) {
  return <Loaded from={useRead("plan", asked, CALM)}>{({ effects }) => <Sentences of={effects} />}</Loaded>;
}
