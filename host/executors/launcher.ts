// The script that runs a job on another machine. The job's arguments are in files beside it, so no shell parses them.
import { existsSync } from "node:fs";
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KiB, type Limits } from "../../src/limits.ts";
import type { Launch } from "../../src/sdk/executor.ts";
import { type Jail, type JailCommand, type JailSpec, jailCommand } from "../jail/index.ts";
import { codeOf, ifThere } from "../store/files.ts";
import type { JobFolder } from "./folder.ts";

/** Which cluster, and on whose account. They go to the scheduler's commands, and never into a job. */
const CLUSTER_VARIABLE =
  /^(SLURM_(CONF|CONF_SERVER|CLUSTERS)|SBATCH_(CLUSTERS|ACCOUNT|PARTITION|QOS|RESERVATION|CONSTRAINT))$/;

/** Checking for the script's outcome file is cheap, so it is done more often than polling the scheduler. */
export const LOOK_MS = 250;
/** The script checks once a second whether it should stop. */
const HALT_MS = 5_000;

export interface Commands {
  /** Succeeds only where the job can have its jail. */
  probe: JailCommand;
  /** If it makes a jail, that has the probe's inputs. */
  command: string[];
  /** It wants a folder on the node's own disk, whose path it finds in the file `local` beside the script. */
  needsLocalFolder?: boolean;
}

/** The script gives bubblewrap its inputs from this descriptor on. */
const INPUT_FD = 4;

/** The node may have a jail where this machine has none. */
export function jailOnNode(jail: Jail | undefined, spec: Omit<JailSpec, "limits">): JailCommand {
  return jailCommand(jail ?? { bwrap: "bwrap" }, spec, INPUT_FD);
}

/** What the script recorded. `stopped` is by a signal from outside. */
export type Outcome =
  | { kind: "exited"; exitCode: number; seconds: number }
  | { kind: "time" | "stopped"; seconds: number }
  | { kind: "jail"; problem: string };

const scriptBody = (inputs: string) => `
cd "$control" && mkdir started 2>/dev/null || exit 1
finish() { echo "$1 $SECONDS" >outcome.new && mv outcome.new outcome; exit "$2"; }
load() { words=(); while IFS= read -r -d '' word; do words+=("$word"); done <"$1"; }
trap '[ -z "$job" ] || kill -9 "$job"; finish stopped 143' TERM INT HUP
ulimit -c 0
ulimit -f "$blocks"
if ((needs_local)); then
  folder=$(mktemp -d /tmp/glovebox-XXXXXXXXXX) && trap 'rm -rf "$folder"' EXIT
  printf %s "$folder" >local
fi

load probe
"\${words[@]}" </dev/null ${inputs} >problem 2>&1 || { echo "on $HOSTNAME" >>problem; finish jail 1; }

load command
SECONDS=0
(cd ../files && exec "\${words[@]}") <stdin ${inputs} >stdout.txt 2>stderr.txt &
job=$!
# The kernel removes the command of a job that nobody will collect.
(
  last=$SECONDS
  ran=0
  while sleep 1 && [ -e "$control/command" ]; do
    # A scheduler that suspends the job stops this loop too, so a long gap is time in which the job did not run.
    now=$SECONDS
    ran=$((ran + (now - last > 2 ? 1 : now - last)))
    last=$now
    if ((limit > 0 && ran > limit)); then : >late; break; fi
  done
  kill -9 "$job"
) >/dev/null 2>&1 &
watcher=$!
wait "$job" 2>/dev/null
status=$?
kill -9 "$watcher" 2>/dev/null
[ ! -e late ] || finish time 1
finish "$status" "$status"
`;

export async function writeLauncher(
  { control, temporary }: JobFolder,
  { probe, command, needsLocalFolder }: Commands,
  timeoutSeconds: number | undefined,
  limits: Limits,
): Promise<void> {
  const settings = [
    `control='${control.replaceAll("'", "'\\''")}'`,
    `limit=${Math.ceil(timeoutSeconds ?? 0)}`,
    `blocks=${Math.ceil(limits.workspaceBytes / KiB)}`,
    `needs_local=${needsLocalFolder ? 1 : 0}`,
  ];
  const inputs = probe.inputs.map((_, at) => `${INPUT_FD + at}<input${at}`).join(" ");
  const listed = (words: string[]) => words.map((word) => `${word}\0`).join("");
  const script = `#!/bin/bash\nPATH=/usr/local/bin:/usr/bin:/bin\njob=\n${settings.join("\n")}${scriptBody(inputs)}`;
  await mkdir(temporary, { recursive: true, mode: 0o700 });
  await Promise.all([
    writeFile(join(control, "probe"), listed(probe.words)),
    writeFile(join(control, "command"), listed(command)),
    ...probe.inputs.map((content, at) => writeFile(join(control, `input${at}`), content)),
    // Not /dev/null: through that descriptor, a job of root's could change the mode of its node's own device.
    writeFile(join(control, "stdin"), ""),
    writeFile(join(control, "launch"), script, { mode: 0o700 }),
  ]);
}

/** Nothing if no launcher was written. */
export function launchOf({ control }: JobFolder): Launch | undefined {
  const script = join(control, "launch");
  if (!existsSync(script)) return undefined;
  const env = Object.entries(process.env).filter(([name]) => CLUSTER_VARIABLE.test(name)) as [string, string][];
  return { script, hasStarted: existsSync(join(control, "started")), env: Object.fromEntries(env) };
}

/** From now on the script cannot begin, and counts as having begun. Says whether it had. */
export function forbidLaunch({ control }: JobFolder): Promise<boolean> {
  return mkdir(join(control, "started")).then(
    () => false,
    (error) => codeOf(error) === "EEXIST",
  );
}

/** Stops a script that has begun, with no help from its scheduler. */
export async function haltLaunch(folder: JobFolder): Promise<void> {
  await rm(join(folder.control, "command"), { force: true });
  await awaitOutcome(folder, HALT_MS);
}

/** By a listing, since NFS would remember for a while that the name was missing. */
export async function hasOutcome({ control }: JobFolder): Promise<boolean> {
  return (await ifThere(readdir(control)))?.includes("outcome") ?? false;
}

export async function awaitOutcome(folder: JobFolder, patienceMs: number, signal?: AbortSignal): Promise<void> {
  const until = performance.now() + patienceMs;
  while (!(await hasOutcome(folder)) && performance.now() < until) await sleep(LOOK_MS, undefined, { signal });
}

export async function readOutcome(folder: JobFolder): Promise<Outcome | undefined> {
  const text = await folder.readText("control", "outcome", KiB);
  const [, word, took] = /^(\d+|time|stopped|jail) (\d+)\n$/.exec(text ?? "") ?? [];
  const seconds = Number(took);
  if (word === undefined) return undefined;
  if (word === "time" || word === "stopped") return { kind: word, seconds };
  if (word !== "jail") return { kind: "exited", exitCode: Number(word), seconds };
  return {
    kind: word,
    problem: ((await folder.readText("control", "problem", KiB)) ?? "").trim().replaceAll("\n", " "),
  };
}
