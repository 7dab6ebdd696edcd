// Benchmarks come as Python packages, with their tests and solutions. A sample that could read those would pass.
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { readRecords } from "../../../src/formats/samples.ts";
import type { Closed } from "../../authority/closed.ts";
import type { PythonEnvironment } from "../../jail/index.ts";
import { readUserFile } from "../../store/files.ts";

/** In a package's RECORD, which lists its files. Walking a whole environment would take seconds. */
const JSON_LINES = /^[^,\n]+\.jsonl(\.gz)?(?=,)/gm;

/** The files of tasks that the environment's packages have installed. */
export async function installedTasks({ sites }: PythonEnvironment): Promise<Closed[]> {
  const found: Closed[] = [];
  for (const site of sites) {
    const names = await readdir(site).catch((): string[] => []);
    for (const name of names.filter((each) => each.endsWith(".dist-info"))) {
      const record = await readFile(join(site, name, "RECORD"), "utf8").catch(() => "");
      for (const [file] of record.matchAll(JSON_LINES)) {
        const path = join(site, file);
        if (await holdsTasks(path)) found.push({ path: await realpath(path), stats: await stat(path) });
      }
    }
  }
  return found;
}

async function holdsTasks(path: string): Promise<boolean> {
  try {
    for await (const { value } of readRecords(readUserFile(path), path)) return "task_id" in value;
  } catch {
    // It is gone, or is no file of records.
  }
  return false;
}
