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
  userInfo: () => ({ uid: 65534, gid: 65534, username: "nobody", homedir: "/", shell: "/bin/sh" }),
  tmpdir: () => "/tmp",
  cpus: () => [],
  availableParallelism: () => 1,
  networkInterfaces: () => ({}),
};

export default withRefusals("os", Object.assign(os, host.native("builtin.constants", "os")));
