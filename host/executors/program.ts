// A job that runs the program of a `job_spec`.
import { basename } from "node:path";
import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import { KiB } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import { closedPlaces } from "../authority/closed.ts";
import type { PreparedPlugin } from "../registry/plugin.ts";
import type { Resolved } from "../services/artifact-inputs.ts";
import type { ServiceEnvironment } from "../services/context.ts";
import { jailedSpec } from "../services/exec/jail.ts";
import { grantedFolders } from "../services/files/locate.ts";
import type { NewArtifact } from "../store/index.ts";
import { hashOf } from "../store/part.ts";
import { jailOnNode, launchOf } from "./launcher.ts";
import { readJob, STREAMS } from "./spec.ts";
import type { Work } from "./work.ts";

/** What reading a path that is no plain file in the workspace fails with. */
const NOT_A_FILE = ["NOT_FOUND", "PERMISSION_DENIED", "INVALID_INPUT"];
const QUOTED_CHARACTERS = KiB / 2;

export function programWork(
  { store, limits, walls }: ServiceEnvironment,
  plugin: PreparedPlugin,
  scope: Scope,
  spec: unknown,
  artifacts: Resolved,
): Work {
  const job = readJob(spec, Object.keys(artifacts), limits);
  const files = Object.entries(artifacts).map(([name, { sha256 }]) => [name, sha256]);
  const producer = { ...plugin.producer, job: hashOf([job.command, Object.entries(job.env).sort(), files.sort()]) };
  return {
    job,
    needsLaunch: false,
    folders: () => grantedFolders({ plugin, scope }, "file_read"),

    async stageInputs(folder) {
      for (const [name, artifact] of Object.entries(artifacts)) await folder.stage(name, artifact);
    },

    async commands({ files, temporary }, granted) {
      const view = { workspace: files, temporary, granted, closed: await closedPlaces(store) };
      const jailed = async ([program, ...args]: typeof job.command) =>
        jailOnNode(
          walls().jail,
          await jailedSpec({ program, args, env: job.env ?? {}, cwd: ".", isElsewhere: true }, view),
        );
      // The probe has the job's variables, so it cannot count on PATH.
      return { probe: await jailed(["/bin/sh", "-c", ":"]), command: (await jailed(job.command)).words };
    },

    async harvest(folder, ending, stage) {
      const { exitCode, observations, usage } = ending;
      const drafts: NewArtifact[] = [];
      const streamsAt = launchOf(folder)?.hasStarted ? "control" : "files";
      let stderrTail = "";
      let { error } = ending;

      for (const name of STREAMS) {
        const given = name === "stdout.txt" ? ending.stdout : ending.stderr;
        const read = async function* () {
          for await (const chunk of given ? [Buffer.from(given)] : folder.read(streamsAt, name)) {
            if (name === "stderr.txt")
              stderrTail = (stderrTail + Buffer.from(chunk.subarray(-KiB))).slice(-QUOTED_CHARACTERS);
            yield chunk;
          }
        };
        const content = await stage(read()).catch((cause) => {
          if (!NOT_A_FILE.includes(errorInfo(cause).code)) throw cause;
          // A job that never began has printed nothing, not even an empty file.
          return ending.error ? undefined : stage("");
        });
        if (content) drafts.push({ name, type: "log", content, producer });
      }
      if (!error && exitCode !== 0) {
        const said = stderrTail.trim() && ` The end of stderr.txt:\n${stderrTail.trim()}`;
        error = failure("JOB_FAILED", `The job exited with status ${exitCode}.${said}`);
      }

      // A job that was stopped may have left a file half written.
      for (const path of ending.error ? [] : job.outputs) {
        try {
          drafts.push({ name: basename(path), content: await stage(folder.read("files", path)), producer });
        } catch (cause) {
          const { code, message } = errorInfo(cause);
          if (code === "LIMIT_EXCEEDED") error ??= { code, message };
          else if (!NOT_A_FILE.includes(code)) throw cause;
          error ??= failure(code === "NOT_FOUND" ? "OUTPUT_MISSING" : "OUTPUT_REFUSED", `The job's output ${message}`);
        }
      }
      const observed = { ...observations, ...(exitCode !== undefined && { exit_code: exitCode }) };
      return { drafts, error, observations: observed, resourceUsage: usage };
    },
  };
}

function failure(pluginCode: string, message: string): ErrorInfo {
  return { code: "PLUGIN_FAILED", pluginCode, message };
}
