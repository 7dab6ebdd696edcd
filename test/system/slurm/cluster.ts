// A real one-node Slurm from Debian's packages, in namespaces of its own. It needs root.
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { vi } from "vitest";
import { folder } from "../../support/files.ts";

const COMMANDS = ["sbatch", "squeue", "scancel", "scontrol", "sinfo"];

// The shell is process 1 of its namespace, so all that the cluster started ends with it.
const START = `set -e
ip link set lo up
ip addr add 127.0.0.2/8 dev lo
for each in "$@"; do mount --bind /dev/null "$each"; done
munged --foreground --force --socket="$PWD/munge.socket" --key-file=munge.key --pid-file=munge.pid --seed-file=munge.seed &
while [ ! -S munge.socket ]; do sleep 0.05; done
slurmctld -D &
slurmd -D -N node &
echo ready
read line`;

function configuration(dir, cpus, forgetAfter) {
  return `ClusterName=test
SlurmctldHost=${hostname().split(".")[0]}(127.0.0.1)
SlurmUser=root
AuthInfo=socket=${dir}/munge.socket
StateSaveLocation=${dir}/state
SlurmdSpoolDir=${dir}/spool
SlurmctldPidFile=${dir}/slurmctld.pid
SlurmdPidFile=${dir}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
MessageTimeout=60
MinJobAge=${forgetAfter}
NodeName=node NodeAddr=127.0.0.1 CPUs=${cpus} RealMemory=4096
PartitionName=main Nodes=node Default=YES State=UP
`;
}

/** `without` are files that its node lacks. `env` leads Slurm's commands, and so a kernel, to this cluster. */
export async function startCluster({ cpus = 2, forgetAfter = 3600, without = [] } = {}) {
  const dir = folder({ "munge.key": randomBytes(128), "bin/.keep": "", submitted: "" });
  const conf = join(dir, "slurm.conf");
  writeFileSync(conf, configuration(dir, cpus, forgetAfter));
  chmodSync(join(dir, "munge.key"), 0o600);
  const namespaces = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"];
  const child = spawn("unshare", [...namespaces, "/bin/sh", "-c", START, "sh", ...without], {
    cwd: dir,
    env: { PATH: "/usr/sbin:/usr/bin:/sbin:/bin", SLURM_CONF: conf },
  });
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const closed = once(child, "close");
  await Promise.race([once(child.stdout, "data"), closed.then(() => Promise.reject(new Error(`No cluster: ${log}`)))]);

  for (const name of COMMANDS) {
    const enter = `nsenter --net=/proc/${child.pid}/ns/net /usr/bin/${name} "$@"`;
    // While the file `stall` exists, the job is in the queue and the kernel has not heard its id.
    const counted = `${enter} >${dir}/id.$$ || exit; cat ${dir}/id.$$ >>${dir}/submitted
while [ -e ${dir}/stall ]; do sleep 0.05; done; cat ${dir}/id.$$`;
    writeFileSync(join(dir, "bin", name), `#!/bin/sh\n${name === "sbatch" ? counted : `exec ${enter}`}\n`, {
      mode: 0o755,
    });
  }
  const env = { SLURM_CONF: conf, PATH: `${join(dir, "bin")}:${process.env.PATH}` };
  const run = async (name, ...args) => (await promisify(execFile)(join(dir, "bin", name), args, { env })).stdout.trim();
  const until = (check) => vi.waitUntil(check, { timeout: 120_000, interval: 200 });
  await until(async () => (await run("sinfo", "--noheader", "--format=%T").catch(() => "")) === "idle").catch(
    (cause) => {
      child.kill("SIGKILL");
      throw new Error(`The cluster did not come up:\n${log}`, { cause });
    },
  );

  /** Empty once Slurm has forgotten the job. */
  const stateOf = async (id) =>
    new RegExp(`^${id} (\\w+)$`, "m").exec(await run("squeue", "--noheader", "--states=all", "--format=%i %T"))?.[1] ??
    "";
  return {
    env,
    run,
    until,
    stateOf,
    stall: join(dir, "stall"),
    /** The ids of all jobs that sbatch has been given. */
    submitted: () => readFileSync(join(dir, "submitted"), "utf8").split("\n").filter(Boolean).map(Number),
    reaches: (id, state) => until(async () => (await stateOf(id)) === state),
    /**
     * Makes `--clusters=NAME` lead to another cluster, and gives the function that undoes it. Slurm would ask its
     * accounting database for that cluster's address, and these have none.
     */
    joinTo(name, other) {
      const scripts = ["sbatch", "squeue", "scancel"].map((command) => {
        const file = join(dir, "bin", command);
        const own = readFileSync(file, "utf8");
        const there = `SLURM_CONF=${other.env.SLURM_CONF} ${join(other.env.PATH.split(":")[0], command)} "$@"`;
        const routed = `#!/bin/sh
for word; do shift; if [ "$word" = --clusters=${name} ]; then away=1; else set -- "$@" "$word"; fi; done
if [ -n "$away" ]; then ${command === "sbatch" ? `id=$(${there}) && echo "$id;${name}"` : there}; exit; fi\n`;
        writeFileSync(file, routed + own);
        return [file, own];
      });
      return () => {
        for (const [file, own] of scripts) writeFileSync(file, own);
      };
    },
    async stop() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}
