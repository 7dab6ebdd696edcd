import type { Task } from "../../src/formats/contract.ts";
import { collect, inTurns } from "../store/turns.ts";

/**
 * Runs each task once all that it needs have succeeded, `width` at a time. `perform` says whether the run goes on:
 * after a `false` or a throw nothing more starts, and those in flight finish. The cost of a task does not grow with
 * their number.
 */
export async function schedule(tasks: Task[], width: number, perform: (task: Task) => Promise<boolean>): Promise<void> {
  const open = new Set<string>();
  await inTurns(collect(tasks, ({ id }) => open.add(id)));
  const dependants = new Map<string, { task: Task; waits: number }[]>();
  const ready: Task[] = [];
  const link = (task: Task) => {
    const needs = task.needs.filter((id) => open.has(id));
    const entry = { task, waits: needs.length };
    if (needs.length === 0) ready.push(task);
    for (const id of needs) {
      const entries = dependants.get(id);
      if (entries) entries.push(entry);
      else dependants.set(id, [entry]);
    }
  };
  await inTurns(collect(tasks, link));

  const thrown: unknown[] = [];
  let next = 0;
  let active = 0;
  let isHalted = false;
  await new Promise<void>((resolve) => {
    const run = async (task: Task) => {
      try {
        if (!(await perform(task))) isHalted = true;
      } catch (error) {
        thrown.push(error);
        isHalted = true;
      }
      for (const entry of dependants.get(task.id) ?? []) if (--entry.waits === 0) ready.push(entry.task);
      active--;
      fill();
    };
    const fill = () => {
      while (!isHalted && active < width && next < ready.length) {
        active++;
        void run(ready[next++] as Task);
      }
      if (active === 0) resolve();
    };
    fill();
  });
  if (thrown.length > 0) throw thrown[0];
}
