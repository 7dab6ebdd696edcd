// What Glovebox's native modules need of a machine. Their own errors name a missing file or symbol, and no fix.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { GloveboxError, messageOf } from "../../src/errors.ts";

export interface Platform {
  os: string;
  arch: string;
  /** Undefined on Linux means musl. */
  glibc: string | undefined;
}

/** Slow, so only for explaining a failure. */
export function thisPlatform(): Platform {
  const report = Object.assign(process.report, { excludeNetwork: true }).getReport();
  const { header } = report as { header: { glibcVersionRuntime?: string } };
  return { os: process.platform, arch: process.arch, glibc: header.glibcVersionRuntime };
}

const NEWER_LINUX = "Use Debian 12, Ubuntu 22.04, RHEL 9 or later, in a container or a virtual machine if need be.";

/** Why isolated-vm's binaries cannot load here, so that no set-up would help. */
export function unsupported({ os, arch, glibc }: Platform): string | undefined {
  if (os === "darwin" && arch === "x64") {
    const fix = "On Apple silicon, use an arm64 Node. On an Intel Mac, use a Linux virtual machine.";
    return `On macOS, isolated-vm has binaries only for Apple silicon, and this Node is for Intel. ${fix}`;
  }
  if (!["linux", "darwin"].includes(os) || !["x64", "arm64"].includes(arch)) {
    return `Plugins need Linux on x64 or arm64, or macOS on Apple silicon, and this is ${os} on ${arch}. ${NEWER_LINUX}`;
  }
  if (glibc && glibc.localeCompare("2.34", "en", { numeric: true }) < 0) {
    return `isolated-vm needs glibc 2.34 or later, and this machine has ${glibc}. ${NEWER_LINUX}`;
  }
  return undefined;
}

/** Why conda-forge's Node cannot run here, though another may. */
export function needsOwnNode({ os, glibc }: Platform): string | undefined {
  if (os !== "linux" || glibc) return undefined;
  const fix = "Install the system's own Node 24 and npm, then run: glovebox setup";
  return `This machine has musl, and the Node that Glovebox would install needs glibc. ${fix}`;
}

/** Loads SQLite's binary as its package does, before any import of that package can fail on it. */
export function requireSqlite(): void {
  const entry = createRequire(import.meta.url).resolve("@photostructure/sqlite");
  try {
    createRequire(entry)("node-gyp-build")(join(dirname(entry), ".."));
  } catch (cause) {
    const fix = unsupported(thisPlatform()) ?? "Install Glovebox again, on this machine.";
    const problem = `Glovebox's SQLite does not load on this machine (${messageOf(cause).trim().split("\n")[0]})`;
    throw new GloveboxError("ENGINE_MISSING", `${problem}.\n${fix}`, { cause });
  }
}
