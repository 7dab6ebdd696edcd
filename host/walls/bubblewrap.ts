/** A file or folder of the host, and where the jailed program sees it. */
export interface Mount {
  from: string;
  to: string;
  writable?: boolean;
}

/** The overflow id, which owns nothing. */
const NOBODY = "65534";

/**
 * bubblewrap's arguments for a jail that holds the given mounts, its own /proc and nothing else.
 * `setUp` is more of its options, applied while the root can still be written to. The command comes after these.
 */
export function bubblewrapArguments(jail: { mounts: Mount[]; cwd?: string; setUp?: string[] }): string[] {
  return [
    // Named one by one, since --unshare-all goes on without a user namespace if it cannot have one.
    ...["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    // In a user namespace of its own making, a program would have every capability again.
    "--disable-userns",
    ...["--cap-drop", "ALL", "--uid", NOBODY, "--gid", NOBODY],
    ...["--hostname", "glovebox", "--clearenv", "--new-session", "--die-with-parent"],
    // When process 1 ends, Linux kills all else in the namespace: one signal ends the whole tree.
    "--as-pid-1",
    ...jail.mounts.flatMap(({ from, to, writable }) => [writable ? "--bind" : "--ro-bind", from, to]),
    ...(jail.setUp ?? []),
    // Under a kernel that runs as root, the jail's user is root to /proc/sys, which asks for no capability.
    ...["--proc", "/proc", "--remount-ro", "/proc"],
    // The root is a tmpfs. Files in it would be memory that no process is charged for.
    ...["--remount-ro", "/"],
    ...["--chdir", jail.cwd ?? "/", "--"],
  ];
}
