// Fixed answers, which tell nothing of the machine.
import { withRefusals } from "../shared/refusal.ts";

const os = {
  EOL: "\n",
  devNull: "/dev/null",
  platform: () => "linux",
  type: () => "Linux",
  arch: () => "x64",
  release: () => "0.0.0",
  endianness: () => "LE",
  hostname: () => "localhost",
  homedir: () => "/",
  tmpdir: () => "/tmp",
  cpus: () => [],
  availableParallelism: () => 1,
  networkInterfaces: () => ({}),
};

export default withRefusals("os", Object.assign(os, host.native("builtin.constants", "os")));
