import { readdir, readFile, stat } from "node:fs/promises";

const nothing = () => undefined;

/** The size of the files that a process tree has removed but holds open. No walk of a folder sees them. */
export async function unlinkedBytes(root: number): Promise<number> {
  const sizes = new Map<string, number>();
  const pids = new Set([String(root)]);
  const names = async (path: string) => (await readdir(path).catch(nothing)) ?? [];
  for (const pid of pids) {
    const files = (await names(`/proc/${pid}/fd`)).map((fd) => stat(`/proc/${pid}/fd/${fd}`).catch(nothing));
    for (const file of await Promise.all(files)) {
      if (file?.isFile() && file.nlink === 0) sizes.set(`${file.dev}:${file.ino}`, file.size);
    }
    for (const task of await names(`/proc/${pid}/task`)) {
      const children = await readFile(`/proc/${pid}/task/${task}/children`, "latin1").catch(nothing);
      for (const child of children?.match(/\d+/g) ?? []) pids.add(child);
    }
  }
  return [...sizes.values()].reduce((total, size) => total + size, 0);
}
