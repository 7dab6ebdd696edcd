import { pageOf } from "../format.ts";
import { useQuery, useRead } from "../hooks.ts";
import { Field } from "../parts/form.tsx";
import { Page } from "../parts/layout.tsx";
import { Empty, Loaded, Notice } from "../parts/states.tsx";
import { Call } from "./call.tsx";

export function TryPage() {
  const { query, set } = useQuery();
  return (
    <Page title="Try a capability" about="A real call, with the authority that its plugin holds.">
      <Loaded from={useRead("plugins", {})}>
        {(all) => {
          const offered = all.filter(({ status, capabilities }) => status !== "disabled" && capabilities.length > 0);
          const ownerOf = (id?: string) => offered.find(({ capabilities }) => id && capabilities.includes(id))?.id;
          const { capability } = query;
          const owner = ownerOf(capability);
          return (
            <div class="stack">
              <div class="filters">
                <Field label="Capability">
                  {(control) => (
                    <select {...control} onChange={(event) => set({ capability: event.currentTarget.value })}>
                      <option value="">Choose one…</option>
                      {offered.map(({ id, capabilities }) => (
                        <optgroup key={id} label={id}>
                          {capabilities.map((each) => (
                            <option key={each} selected={each === capability}>
                              {each}
                            </option>
                          ))}
                        </optgroup>
                      ))}
                    </select>
                  )}
                </Field>
              </div>
              {owner && capability ? (
                <Chosen key={capability} id={owner} capability={capability} />
              ) : (
                <Empty icon="play" title="Choose a capability">
                  The menu has those of every enabled plugin. If yours is missing, <a href="/">enable its plugin</a>.
                </Empty>
              )}
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Chosen({ id, capability }: { id: string; capability: string }) {
  return (
    <Loaded from={useRead("plugin", { id })}>
      {({ manifest, requests }) => {
        const unmet = requests.filter(({ isMet }) => !isMet).map(({ name }) => name);
        const chosen = manifest.capabilities.find((each) => each.id === capability);
        return (
          <>
            {manifest.type === "action" && <Notice tone="warn">This plugin acts: a call may change the world.</Notice>}
            {unmet.length > 0 && (
              <Notice tone="plain">
                It asks for more than it has ({unmet.join(", ")}), so the call may be refused.{" "}
                <a href={pageOf("plugins", id)}>Decide on its page</a>.
              </Notice>
            )}
            {chosen && (
              <Call capability={chosen} isEvaluator={manifest.type === "evaluator" && !chosen.generatesTargets} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}
