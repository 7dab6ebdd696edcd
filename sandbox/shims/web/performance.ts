import { tag } from "../shared/define.ts";
import { EventTarget } from "./events.ts";

interface Entry {
  name: string;
  entryType: "mark" | "measure";
  startTime: number;
  duration: number;
  detail: unknown;
}

type Moment = string | number;

export class Performance extends EventTarget {
  #entries: Entry[] = [];

  get timeOrigin(): number {
    return host.native("clock.origin") as number;
  }

  now(): number {
    return host.native("clock.now") as number;
  }

  mark(name: string, options?: PerformanceMarkOptions): Entry {
    const { startTime = this.now(), detail = null } = options ?? {};
    return this.#add({ name: `${name}`, entryType: "mark", startTime, duration: 0, detail });
  }

  measure(name: string, from?: string | PerformanceMeasureOptions, to?: string): Entry {
    const {
      start,
      end = to,
      duration,
      detail = null,
    } = typeof from === "object" ? from : ({ start: from } as PerformanceMeasureOptions);
    const first = start === undefined ? undefined : this.#time(start);
    const implied = first !== undefined && duration !== undefined ? first + duration : this.now();
    const last = end === undefined ? implied : this.#time(end);
    const startTime = first ?? (duration === undefined ? 0 : last - duration);
    return this.#add({ name: `${name}`, entryType: "measure", startTime, duration: last - startTime, detail });
  }

  getEntries(): Entry[] {
    return this.#entries.toSorted((a, b) => a.startTime - b.startTime);
  }

  getEntriesByType(type: string): Entry[] {
    return this.getEntries().filter((entry) => entry.entryType === type);
  }

  getEntriesByName(name: string, type?: string): Entry[] {
    return (type ? this.getEntriesByType(type) : this.getEntries()).filter((entry) => entry.name === name);
  }

  clearMarks(name?: string): void {
    this.#clear("mark", name);
  }

  clearMeasures(name?: string): void {
    this.#clear("measure", name);
  }

  toJSON(): object {
    return { timeOrigin: this.timeOrigin };
  }

  #add(entry: Entry): Entry {
    this.#entries.push(entry);
    return entry;
  }

  #clear(type: string, name?: string): void {
    this.#entries = this.#entries.filter((entry) => entry.entryType !== type || (name ?? entry.name) !== entry.name);
  }

  #time(moment: Moment): number {
    if (typeof moment === "number") return moment;
    const mark = this.#entries.findLast((entry) => entry.entryType === "mark" && entry.name === moment);
    if (!mark) throw new DOMException(`The "${moment}" performance mark has not been set`, "SyntaxError");
    return mark.startTime;
  }
}

tag(Performance);

export const performance = new Performance();
