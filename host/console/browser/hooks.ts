import { useEffect, useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import type { Reads } from "../reads.ts";
import { type ArgsOf, news, type Problem, problemOf, type Read, read } from "./api.ts";
import { address } from "./format.ts";

export interface Loading<Data> {
  data?: Data;
  problem?: Problem;
}

/** How often a read is made again, in milliseconds. */
export const LIVE = 1_000;
export const CALM = 5_000;

/** With `every`, it reads again that often while the tab is in view, and after each change. */
export function useRead<Name extends keyof Reads>(
  name: Name,
  args: ArgsOf<Reads[Name]>,
  every?: number | ((data: Read<Name>) => number),
): Loading<Read<Name>> {
  const key = name + JSON.stringify(args);
  const [state, setState] = useState<Loading<Read<Name>> & { key?: string }>({});
  const shown = state.key === key ? state : {};
  const pause = typeof every === "function" ? (shown.data ? every(shown.data) : CALM) : every;

  useEffect(() => {
    let request = new AbortController();
    let timer: number | undefined;
    const stop = () => {
      request.abort();
      clearTimeout(timer);
    };
    const load = async () => {
      stop();
      request = new AbortController();
      const { signal } = request;
      const outcome: Loading<Read<Name>> = await read(name, args, signal).then(
        (data) => ({ data }),
        (thrown) => ({ problem: problemOf(thrown) }),
      );
      if (signal.aborted) return;
      // What was on show stays through a failure, beside the problem.
      setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...outcome }));
      if (pause && !document.hidden) timer = window.setTimeout(load, pause);
    };
    const listening = new AbortController();
    if (pause) {
      news.addEventListener("changed", load, listening);
      document.addEventListener("visibilitychange", load, listening);
    }
    void load();
    return () => {
      stop();
      listening.abort();
    };
  }, [key, pause]);
  return shown;
}

export interface Action<Args extends unknown[], Data> extends Loading<Data> {
  isBusy: boolean;
  run(...args: Args): Promise<void>;
}

/** Something that the operator starts, with its last outcome. */
export function useAction<Args extends unknown[], Data>(work: (...args: Args) => Promise<Data>): Action<Args, Data> {
  const [state, setState] = useState<Loading<Data> & { isBusy: boolean }>({ isBusy: false });
  async function run(...args: Args) {
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      setState({ isBusy: false, data: await work(...args) });
    } catch (thrown) {
      setState({ isBusy: false, problem: problemOf(thrown) });
    }
  }
  return { ...state, run };
}

/** Filters and cursors stand in the address, so that a reload, a link and Back all keep them. */
export function useQuery() {
  const { path, query, route } = useLocation();
  return {
    query: query as Record<string, string | undefined>,
    cursor: query.cursor ? Number(query.cursor) : undefined,
    set: (changes: Record<string, string | number | undefined>) =>
      route(address(path, { ...query, cursor: undefined, ...changes })),
  };
}
