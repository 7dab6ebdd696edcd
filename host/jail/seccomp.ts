// Namespaces leave a few ways to hold memory that is not resident, to multiply, or to reach the user's keys. A filter
// on system calls closes them.
import { constants } from "node:os";

/** What a jailed process may start: only `threads`, as plugins and databases do, or other `programs` too.
 * One that `forks` is a warm parent: it may start programs, and wall each of its children in.
 * A fork server of `candidates` has no capability, and its children add `candidateFilter`. */
export type Filter = "threads" | "programs" | "forks" | "candidates";

const { EPERM, ENOSYS, EOPNOTSUPP, EAFNOSUPPORT } = constants.errno;

/** Numbers on x64 and on arm64, from Linux's unistd headers. */
type CallNumbers = [x64: number, arm64?: number];

/** Calls that nothing in a jail may make. */
const UNSAFE_CALLS: Record<string, CallNumbers> = {
  // Memory that no process is charged for.
  memfd_create: [319, 279],
  memfd_secret: [447, 447],
  shmget: [29, 194],
  msgget: [68, 186],
  semget: [64, 190],
  mq_open: [240, 180],
  // The session's keyring is inherited, whatever the namespaces.
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  // The parts of Linux where most escapes have been found.
  io_uring_setup: [425, 425],
  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  ptrace: [101, 117],
};

const CALL = {
  fork: [57],
  vfork: [58],
  clone: [56, 220],
  clone3: [435, 435],
  mmap: [9, 222],
  prctl: [157, 167],
  fallocate: [285, 47],
  socket: [41, 198],
  socketpair: [53, 199],
  prlimit: [302, 261],
  mknod: [133],
  mknodat: [259, 33],
} satisfies Record<string, CallNumbers>;

/** With these a candidate could slow its fork server, and so every later candidate. */
const RESCHEDULING: Record<string, CallNumbers> = {
  setpriority: [141, 140],
  sched_setparam: [142, 118],
  sched_setscheduler: [144, 119],
  sched_setaffinity: [203, 122],
  sched_setattr: [314, 274],
  ioprio_set: [251, 30],
};

/** Calls that change a process's walls. */
const WALL_CALLS: Record<string, CallNumbers> = {
  unshare: [272, 97],
  setns: [308, 268],
  mount: [165, 40],
  umount2: [166, 39],
  pivot_root: [155, 41],
  chroot: [161, 51],
  open_tree: [428, 428],
  move_mount: [429, 429],
  fsopen: [430, 430],
  fspick: [433, 433],
  mount_setattr: [442, 442],
};

const PR_SET_DUMPABLE = 4;
/** MAP_SHARED and MAP_ANONYMOUS. */
const SHARED_ANONYMOUS = 0x21;
const CLONE_THREAD = 0x10000;
const [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] = [1, 2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCKET_TYPE_BITS] = [1, 5, 0xf];

const MACHINES: Record<string, { column: 0 | 1; audit: number }> = {
  x64: { column: 0, audit: 0xc000003e },
  arm64: { column: 1, audit: 0xc00000b7 },
};
const X32_CALLS = 0x40000000;

/** Classic BPF. A jump's `yes` and `no` count the instructions to skip. */
type Instruction = [code: number, yes: number, no: number, operand: number];
const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, IF_BITS, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x45, 0x06];
/** Offsets in `struct seccomp_data`. */
const [NUMBER, ARCHITECTURE, ARGUMENTS] = [0, 4, 16];

const load = (offset: number): Instruction => [LOAD, 0, 0, offset];
const jump =
  (test: number) =>
  (operand: number, ...then: Instruction[]): Instruction[] => [[test, 0, then.length, operand], ...then];

const ALLOW: Instruction = [RETURN, 0, 0, 0x7fff0000];
const fail = (errno: number): Instruction => [RETURN, 0, 0, 0x50000 | errno];
const loadArgument = (index: number): Instruction => load(ARGUMENTS + 8 * index);
const keepBits = (bits: number): Instruction => [AND, 0, 0, bits];
const ifEqual = jump(IF_EQUAL);
const ifBits = jump(IF_BITS);

export function canFilterCalls(): boolean {
  return process.arch in MACHINES;
}

function machine() {
  const found = MACHINES[process.arch];
  if (!found) throw new Error(`There is no system call filter for ${process.arch}.`);
  return found;
}

/** `then` must end in an answer, since it may have loaded something in place of the call's number. */
function onCall(numbers: CallNumbers, ...then: Instruction[]): Instruction[] {
  const number = numbers[machine().column];
  return number === undefined ? [] : ifEqual(number, ...then);
}

/** A BPF program, which allows every call that no rule answers. */
function assemble(rules: Instruction[]): Buffer {
  const absent = fail(ENOSYS);
  const program: Instruction[] = [
    // Calls by another convention, 32-bit or x32, have other numbers, and would slip past the rules.
    load(ARCHITECTURE),
    [IF_EQUAL, 1, 0, machine().audit],
    absent,
    load(NUMBER),
    ...jump(IF_AT_LEAST)(X32_CALLS, absent),
    ...rules,
    ALLOW,
  ];
  const words = program.flatMap(([code, yes, no, operand]) => [code | (yes << 16) | (no << 24), operand]);
  return Buffer.from(Uint32Array.from(words).buffer);
}

const refuse = (calls: CallNumbers[], errno: number): Instruction[] =>
  calls.flatMap((call) => onCall(call, fail(errno)));
const only = (values: number[], errno: number): Instruction[] => [
  ...values.flatMap((value) => ifEqual(value, ALLOW)),
  fail(errno),
];

export function seccompFilter(filter: Filter, unixSockets: boolean, noNamedPipes = false): Buffer {
  const unsafe = Object.values(UNSAFE_CALLS);
  if (filter === "candidates") {
    return assemble([
      ...refuse(unsafe, ENOSYS),
      ...refuse([CALL.socket, ...Object.values(RESCHEDULING)], EPERM),
      ...onCall(CALL.prlimit, loadArgument(0), ...only([0], EPERM)),
      ...socketRules(false),
    ]);
  }
  if (filter !== "threads") {
    return assemble([
      // Told that a call does not exist, most libraries find another way.
      ...refuse(unsafe, ENOSYS),
      // It would fill the disk faster than any poll.
      ...refuse([CALL.fallocate], EOPNOTSUPP),
      ...(noNamedPipes ? refuse([CALL.mknod, CALL.mknodat], EPERM) : []),
      ...socketRules(unixSockets),
    ]);
  }
  return assemble([...refuse(unsafe, EPERM), ...onlyThreads(), ...(unixSockets ? [] : socketRules(false))]);
}

/** A candidate is one process, so nothing of it outlives that. */
export function candidateFilter(): Buffer {
  return assemble(onlyThreads());
}

function onlyThreads(): Instruction[] {
  return [
    ...refuse([CALL.fork, CALL.vfork], EPERM),
    // A filter cannot see clone3's flags. Told that it does not exist, the C library uses clone.
    ...refuse([CALL.clone3], ENOSYS),
    ...onCall(CALL.clone, loadArgument(0), ...ifBits(CLONE_THREAD, ALLOW), fail(EPERM)),
  ];
}

/** What a warm parent's child adds to its jail's filter. */
export function childFilter(): Buffer {
  return assemble([
    ...refuse(Object.values(WALL_CALLS), EPERM),
    // It would hide its open files from the kernel, which measures them.
    ...onCall(CALL.prctl, loadArgument(0), ...ifEqual(PR_SET_DUMPABLE, fail(EPERM)), ALLOW),
    // Such memory stays when its pages are unmapped, and then counts for nobody. A file in /tmp serves as well.
    ...onCall(CALL.mmap, loadArgument(3), keepBits(SHARED_ANONYMOUS), ...ifEqual(SHARED_ANONYMOUS, fail(EPERM)), ALLOW),
  ]);
}

/** A read-only mount does not stop a process from connecting to a socket in it, so the filter has to. */
function socketRules(unixSockets: boolean): Instruction[] {
  const families = [AF_INET, AF_INET6, AF_NETLINK, ...(unixSockets ? [AF_UNIX] : [])];
  // One of a pair of datagram sockets can still send to a path.
  const pairs = [loadArgument(1), keepBits(SOCKET_TYPE_BITS), ...only([SOCK_STREAM, SOCK_SEQPACKET], EOPNOTSUPP)];
  return [
    ...onCall(CALL.socket, loadArgument(0), ...only(families, EAFNOSUPPORT)),
    ...(unixSockets ? [] : onCall(CALL.socketpair, ...pairs)),
  ];
}
