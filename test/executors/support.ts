import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { folder } from "../support/files.ts";
import { pluginFiles } from "../support/kernel.ts";

export const LOCAL = { id: "glovebox.local", grants: ["system_call"] };

export const sh = (script, more = {}) => ({ job_spec: { command: ["sh", "-c", script], ...more } });

/** A folder with an executor whose capability is `queue`. `code` is the argument of `defineExecutor`. */
export function executor(code, manifest = {}) {
  const files = pluginFiles(
    "acme.queue",
    { queue: { input_schema: { job_spec: "object" } } },
    { type: "executor", ...manifest },
  );
  return folder({
    ...files,
    "index.ts": `import { defineExecutor } from "glovebox/sdk";\nexport default defineExecutor(${code});`,
  });
}

/** A result's or a step's artifacts, as name → text. */
export async function textsOf(kernel, { artifacts }) {
  const read = async ({ id, name }) => [name, Buffer.from(await kernel.inspect.read(id)).toString()];
  return Object.fromEntries(await Promise.all(artifacts.map(read)));
}

/** The folders of the jobs that have one now. */
export function jobFolders(dataDir) {
  const jobs = join(dataDir, "jobs");
  const inside = (path) => (existsSync(path) ? readdirSync(path).map((name) => join(path, name)) : []);
  return inside(jobs).flatMap(inside);
}

/** The processes on this machine that have that word among their arguments. */
export function pidsWith(word) {
  const pids = readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").includes(word);
    } catch {
      return false;
    }
  });
  return pids.map(Number);
}

export const processesWith = (word) => pidsWith(word).length;

/** A length of time for `sleep` that no other process has. */
export const uniqueSeconds = () => `${600 + Math.random()}`;

/** Says, as JSON, which of these paths a job can read, and whether it can reach that port on loopback. */
export const prying = (paths, port) => ({
  command: [
    "python3",
    "-c",
    `import json, os, socket, sys
def can(act):
    try:
        return bool(act())
    except OSError:
        return False
read = lambda path: os.listdir(path) if os.path.isdir(path) else open(path).read()
print(json.dumps({"read": [path for path in sys.argv[2:] if can(lambda: read(path))],
  "network": can(lambda: socket.create_connection(("127.0.0.1", int(sys.argv[1])), 5))}))`,
    `${port}`,
    ...paths,
  ],
});
