// What Try shows again after Back. It stays in this tab's memory, since inputs and results may be private.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { CallResult } from "../../../../src/values/result.ts";

/** Each may hold a result of many megabytes. */
const MOST_VISITS = 10;

interface Visit {
  fields?: FormData;
  /** The last call. It goes on while another page is shown. */
  call?: { result: Promise<CallResult>; flight: AbortController };
}

/** By the state of their entries in the browser's history, so that a new visit starts with a fresh form. */
const visits = new Map<string, Visit>();

/** `holder` goes on an element around the form. */
export function useVisit() {
  const holder = useRef<HTMLDivElement>(null);
  const [key] = useState<string>(() => history.state ?? crypto.randomUUID());
  const [visit] = useState<Visit>(() => visits.get(key) ?? {});

  useLayoutEffect(() => {
    visits.delete(key);
    visits.set(key, visit);
    for (const old of [...visits.keys()].slice(0, -MOST_VISITS)) visits.delete(old);
    history.replaceState(key, "");
    const form = holder.current?.querySelector("form") as HTMLFormElement;
    if (visit.fields) refill(form, visit.fields);
    return () => {
      visit.fields = new FormData(form);
    };
  }, []);

  // "Skip to the content" makes a new entry for the same visit.
  useEffect(() => {
    const listening = new AbortController();
    addEventListener("hashchange", () => history.state ?? history.replaceState(key, ""), listening);
    return () => listening.abort();
  }, []);
  return { visit, holder };
}

function refill(form: HTMLFormElement, fields: FormData): void {
  for (const [name, value] of fields) {
    const control = form.elements.namedItem(name) as HTMLInputElement | null;
    if (!control) continue;
    if (typeof value === "string") {
      control.value = value;
      // Nobody should call as a user without seeing so.
      if (value) control.closest("details")?.setAttribute("open", "");
    } else if (value.name) {
      const chosen = new DataTransfer();
      chosen.items.add(value);
      control.files = chosen.files;
    }
  }
}
