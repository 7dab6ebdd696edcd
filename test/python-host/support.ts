import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { stringify } from "yaml";
import { folder, writeFiles } from "../support/files.ts";

/** A Python plugin whose capability `ID.run` runs its input `code`, and returns what that leaves in `result`. */
export function runnerFiles(id, { files = {}, top = "", ...manifest } = {}) {
  const capability = { id: `${id}.run`, description: "Runs code.", input_schema: { code: "string" } };
  const fields = { id, version: "1.0.0", sdk_version: 1, author: "Tests", description: "A test plugin." };
  return {
    "plugin.yaml": stringify({ ...fields, entrypoint: "main.py", ...manifest, capabilities: [capability] }),
    "main.py": `import ctypes, errno, os, sys, threading, time
from glovebox import PluginResult, ScientificPlugin
${top}
libc = ctypes.CDLL(None, use_errno=True)

def refusal(action):
    """The name of the error that it meets, or "done"."""
    try:
        if action() == -1:
            return errno.errorcode[ctypes.get_errno()]
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"

class Runner(ScientificPlugin):
    def execute(self, capability, inputs, context):
        globals().update(context=context, result=None)
        exec(inputs["code"], globals())
        return PluginResult(success=True, observations={"result": result})
`,
    ...files,
  };
}

export const runner = (id, more = {}) => folder(runnerFiles(id, more));

/** `attempt` gives the call's result. `run` gives the code's, and throws if the call failed. */
export function codeRunner(kernel, id) {
  const attempt = (code, options = {}) => kernel.call(`${id}.run`, { code }, options);
  const run = async (code, options = {}) => {
    const { error, observations } = await attempt(code, options);
    if (error) throw new Error(`${error.code}: ${error.message}\n${error.stack ?? ""}`);
    return observations.result;
  };
  return { attempt, run };
}

/** A real virtualenv. `packages` is distribution → `{ version, files }`. */
export function virtualenv(packages = {}) {
  const dir = join(folder(), "env");
  const script = `import sys, sysconfig, venv
venv.create(sys.argv[1], symlinks=True)
print(sysconfig.get_path("purelib", "posix_prefix", {"base": sys.argv[1]}))`;
  const site = execFileSync("python3", ["-c", script, dir], { encoding: "utf8" }).trim();
  const install = (name, { version = "1.0", files }) => {
    const info = `${name.replaceAll("-", "_")}-${version}.dist-info`;
    const record = Object.keys(files).map((file) => `${file},,\n`);
    const metadata = `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n`;
    writeFiles(site, { ...files, [`${info}/METADATA`]: metadata, [`${info}/RECORD`]: record.join("") });
  };
  for (const [name, given] of Object.entries(packages)) install(name, given);
  return { dir, site, install };
}
