// The built command line, as a whole.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { newDataDir } from "../contenders/glovebox.mjs";
import { pluginFolder, scratch } from "../harness/jobs.mjs";
import { asker, requireRight } from "../harness/questions.mjs";
import { inTurn } from "../harness/timing.mjs";

const CLI = join(import.meta.dirname, "..", "..", "dist", "cli.js");

async function call(job, dataDir, flags, nodeFlags = []) {
  const args = [...nodeFlags, CLI, "call", "bench", "--plugin", pluginFolder(job), "--data-dir", dataDir, "--json"];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [...args, ...flags]).catch((error) => {
    throw new Error(`glovebox call failed: ${error.stdout}${error.stderr}`);
  });
  return { answer: JSON.parse(stdout).observations, stderr };
}

export async function wholeCall(task) {
  const dataDir = newDataDir();
  const ask = asker(
    async (inputs) => (await call(task.job, dataDir, ["--input", JSON.stringify(inputs)])).answer,
    task,
  );
  await ask();
  return { round: (ms) => inTurn(ask, ms) };
}

/** The kernel's highest resident size, in MiB, while it stores a file. */
export async function storeFile({ job, bytes, quickBytes, isQuick }) {
  const file = scratch("large-file");
  const size = isQuick ? quickBytes : bytes;
  writeFileSync(file, "The rest is zeros.");
  truncateSync(file, size);
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file, { highWaterMark: 1 << 20 })) hash.update(chunk);
  const sha256 = hash.digest("hex");
  return {
    async round() {
      const dataDir = newDataDir();
      const preload = ["--import", import.meta.resolve("./print-peak.mjs")];
      const { answer, stderr } = await call(job, dataDir, ["--artifact", `file=${file}`], preload);
      rmSync(dataDir, { recursive: true });
      requireRight(answer.size === size && answer.sha256 === sha256, answer);
      return { value: Number(/^VmHWM:\s*(\d+)/m.exec(stderr)[1]) / 1024 };
    },
  };
}
