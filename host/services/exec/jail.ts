// The jail of a program or a job: what it sees of the host, and its environment.
import { constants, type Stats } from "node:fs";
import { access, lstat, readdir, readlink, realpath } from "node:fs/promises";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { type Closed, isSame } from "../../authority/closed.ts";
import { identityFiles, type JailSpec, type Mount, type PythonEnvironment, USER } from "../../jail/index.ts";
import { holds, ifThere } from "../../store/files.ts";
import { Folder } from "../stores/folder.ts";

const WORKSPACE_INSIDE = "/glovebox/workspace";

// Not all of /usr: applications live in /usr/src, and their settings in /usr/local/etc.
const PARTS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];
const SYSTEM = [
  ...["/", "/usr", "/usr/local"].flatMap((prefix) => PARTS.map((part) => join(prefix, part))),
  // What packages keep in /etc and cannot work without. None is a place for a machine's own names or passwords.
  ...["alternatives", "ld.so.cache", "fonts", "os-release", "protocols", "services", "mime.types", "matplotlibrc"]
    // Only the bundles of authorities: the rest of ssl/certs is where a machine keeps its own certificates.
    .concat("ssl/certs/ca-certificates.crt", "ssl/certs/java/cacerts")
    .concat("R/Renviron", "R/ldpaths", "R/Makeconf")
    .map((name) => join("/etc", name)),
];
/** Java's own settings, less those for proxies and remote management. Key stores and old copies lie beside them. */
const JAVA_SETTINGS = [
  /^(jvm-\w+\.cfg|(?!net\.)[\w-]+\.properties|jfr)$/,
  /^security\/(java\.security|\w+\.(policy|certs)|nss\.cfg|public_suffix_list\.dat|policy)$/,
];
const DEVICES = ["null", "zero", "full", "random", "urandom"].map((name) => `/dev/${name}`);
const SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin"];

export interface Invocation {
  program: string;
  args: string[];
  env: Record<string, string>;
  /** Relative to the workspace. */
  cwd: string;
  /** It will run on another machine, which may have programs that this one lacks. */
  isElsewhere?: boolean;
}

export interface View {
  workspace: string;
  /** A new, empty folder. It is on the disk, where it can be measured, and not in memory. */
  temporary: string;
  granted: string[];
  closed: Closed[];
}

type ProgramSpec = Omit<JailSpec, "limits">;

export async function jailedSpec(invocation: Invocation, view: View): Promise<ProgramSpec> {
  const spec = await commandSpec(invocation, view.granted, WORKSPACE_INSIDE, "/tmp");
  return { ...spec, mounts: await mountsFor(view), variables: { USER, LOGNAME: USER, ...spec.variables } };
}

/** The kernel's PATH comes before the system's folders: it says which of a cluster's commands the operator means. */
export async function unjailedSpec(invocation: Invocation, view: View, home: string): Promise<ProgramSpec> {
  const kernelPath = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  return { mounts: [], ...(await commandSpec(invocation, view.granted, home, view.temporary, kernelPath)) };
}

/** Asked off the application's thread, since a granted folder may be on a stalled network disk. */
async function accessible(paths: string[], mode?: number): Promise<string[]> {
  const tries = await Promise.allSettled(paths.map((path) => access(path, mode)));
  return paths.filter((_, at) => tries[at]?.status === "fulfilled");
}

async function commandSpec(
  { program, args, env, cwd, isElsewhere }: Invocation,
  granted: string[],
  home: string,
  temporary: string,
  kernelPath: string[] = [],
): Promise<Omit<ProgramSpec, "mounts">> {
  const marks = await accessible(granted.flatMap((folder) => [join(folder, "pyvenv.cfg"), join(folder, "conda-meta")]));
  const environments = [...new Set(marks.map((mark) => join(dirname(mark), "bin")))];
  // The plugin's own PATH has no say, or a granted name could stand for any file in the workspace.
  const candidates = [...environments, ...kernelPath, ...SYSTEM_PATH].map((folder) => join(folder, program));
  const found = isElsewhere || program.includes("/") ? program : (await accessible(candidates, constants.X_OK))[0];
  if (found === undefined) {
    const places = `${SYSTEM_PATH.join(", ")}, or in a granted virtualenv or conda folder`;
    throw new GloveboxError("NOT_FOUND", `There is no program ${quote(program)} in ${places}.`);
  }
  // env would take it for a variable, and the first argument for the program.
  if (found.includes("=")) throw new GloveboxError("INVALID_INPUT", `A program's path cannot hold "=". Rename it.`);
  const PATH = [...environments, ...SYSTEM_PATH].join(":");
  return {
    command: [found, ...args],
    cwd: join(home, cwd),
    variables: { PATH, HOME: home, TMPDIR: temporary, LANG: "C.UTF-8", ...env },
    // A granted folder may hold a socket of the host's.
    network: { unixSockets: granted.length === 0 },
    filter: "programs",
  };
}

async function mountsFor({ workspace, temporary, granted, closed }: View): Promise<Mount[]> {
  const mounts: Mount[] = [
    ...basics(WORKSPACE_INSIDE),
    { from: temporary, to: "/tmp", mode: "writable" },
    { from: temporary, to: "/dev/shm", mode: "writable" },
    ...(await hostMounts([...SYSTEM, ...(await javaSettings())], await openFolders(granted, closed), closed)),
  ];
  return [...mounts, { from: workspace, to: WORKSPACE_INSIDE, mode: "writable" }];
}

/** A Python and the system's libraries, read-only and at their own paths. It has no other program, and no /tmp. */
export async function pythonJail(
  { folders, interpreter, executable }: PythonEnvironment,
  closed: Closed[],
): Promise<Pick<JailSpec, "mounts" | "variables">> {
  const libraries = SYSTEM.filter((path) => !/\/(s?bin|libexec|include)$/.test(path));
  // ctypes asks ldconfig where a library is.
  const paths = new Set([...libraries, "/sbin/ldconfig", "/sbin/ldconfig.real", ...folders]);
  const outermost = [...paths].filter((path) => ![...paths].some((other) => other !== path && holds(other, path)));
  const own = interpreter.filter(({ to }) => !outermost.some((folder) => holds(folder, to)));
  return {
    mounts: [...basics("/tmp"), ...(await hostMounts(outermost, [], closed)), ...own],
    variables: { USER, LOGNAME: USER, PATH: dirname(executable), HOME: "/tmp", TMPDIR: "/tmp", LANG: "C.UTF-8" },
  };
}

function basics(home: string): Mount[] {
  return [
    ...identityFiles(home),
    { linkTo: "/usr/share/zoneinfo/UTC", to: "/etc/localtime" },
    // `openssl req` needs the file. The host's may hold its owner's name, or the password of a key.
    { linkTo: "/dev/null", to: "/etc/ssl/openssl.cnf" },
    { linkTo: "/proc/self/fd", to: "/dev/fd" },
    ...DEVICES.map((device): Mount => ({ from: device, to: device, mode: "device" })),
    ...["stdin", "stdout", "stderr"].map((name, fd) => ({ linkTo: `/proc/self/fd/${fd}`, to: `/dev/${name}` })),
  ];
}

/** The system's `paths` that exist, and the `shown` folders, less what is closed in them. */
async function hostMounts(paths: string[], shown: string[], closed: Closed[]): Promise<Mount[]> {
  const mounts: Mount[] = [];
  const system = await Promise.all(
    paths.map(async (path) => ({ path, stats: await lstat(path).catch(() => undefined) })),
  );
  const folders = [...shown];
  for (const { path, stats } of system) {
    if (!stats || shown.some((folder) => holds(folder, path))) continue;
    if (stats.isSymbolicLink()) mounts.push({ linkTo: await readlink(path), to: path });
    else folders.unshift(path);
  }
  // A cluster's node may lack some of the system's folders that this machine has.
  for (const to of folders) mounts.push({ from: to, to, mode: shown.includes(to) ? undefined : "optional" });

  const hidden = closed.filter(({ path, stats }) => stats && folders.some((folder) => holds(folder, path)));
  for (const { path, stats } of [...hidden, ...(await otherNames(closed, shown))]) {
    if (closed.some((other) => other.path !== path && holds(other.path, path))) continue;
    // A device on such a mount cannot be opened.
    mounts.push(stats?.isDirectory() ? { emptyFolder: true, to: path } : { from: "/dev/null", to: path });
  }
  return mounts;
}

/** Debian's Java has links to these in its own folder. */
export async function javaSettings(etc = "/etc"): Promise<string[]> {
  const namesIn = (folder: string) => readdir(folder).catch((): string[] => []);
  const homes = (await namesIn(etc)).filter((name) => name.startsWith("java-")).map((name) => join(etc, name));
  const lists = homes.map(async (home) => {
    const security = (await namesIn(join(home, "security"))).map((name) => `security/${name}`);
    return [...(await namesIn(home)), ...security]
      .filter((name) => JAVA_SETTINGS.some((pattern) => pattern.test(name)))
      .map((name) => join(home, name));
  });
  return (await Promise.all(lists)).flat();
}

/** The granted folders that are still there, are not closed, and have not become links. */
async function openFolders(granted: string[], closed: Closed[]): Promise<string[]> {
  const clash = granted.find((folder) => holds(folder, WORKSPACE_INSIDE) || folder === "/dev");
  if (clash) {
    throw new GloveboxError("CONFLICT", `A jail cannot show all of ${clash}. Grant file_read for narrower folders.`);
  }
  const real = await Promise.all(granted.map((folder) => ifThere(realpath(folder))));
  return granted.filter((folder, at) => real[at] === folder && !closed.some(({ path }) => holds(path, folder)));
}

/** Hard links to closed files. The search is slow, so it is made only for a file that has some. */
async function otherNames(closed: Closed[], folders: string[]): Promise<Closed[]> {
  const linked = closed.filter(({ stats }) => stats?.isFile() && stats.nlink > 1);
  const found: { path: string; stats: Stats }[] = [];
  const search = async (path: string): Promise<void> => {
    if (closed.some((each) => each.path === path)) return;
    await (await Folder.open(path, false)).use(async (folder) => {
      for await (const { name, stats } of folder.entries()) {
        const inner = join(path, name.toString());
        if (stats.isDirectory()) await search(inner);
        else if (linked.some((each) => isSame(each.stats, stats))) found.push({ path: inner, stats });
      }
    });
  };
  if (linked.length > 0) for (const folder of folders) await search(folder);
  return found;
}
