// Namespaces leave a few ways to hold memory that is not resident, to multiply, or to reach the user's keys. A filter
// on system calls closes them. Node makes none of these calls unless it is asked to start a program.
import { constants } from "node:os";

/** Numbers on x64 and on arm64, from Linux's unistd headers. */
const REFUSED: Record<string, [x64: number, arm64?: number]> = {
  // Memory that outlives, or never has, a mapping.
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
  fork: [57],
  vfork: [58],
};

const ARCHITECTURES: Record<string, { column: 0 | 1; audit: number; clone: number }> = {
  x64: { column: 0, audit: 0xc000003e, clone: 56 },
  arm64: { column: 1, audit: 0xc00000b7, clone: 220 },
};

const CLONE3 = 435;
const CLONE_THREAD = 0x10000;
const X32_CALLS = 0x40000000;

/** Classic BPF. A jump's `yes` and `no` count the instructions to skip. */
type Instruction = [code: number, yes: number, no: number, operand: number];
const [LOAD, IF_EQUAL, IF_AT_LEAST, IF_BITS, RETURN] = [0x20, 0x15, 0x35, 0x45, 0x06];
/** Offsets in `struct seccomp_data`. */
const [NUMBER, ARCHITECTURE, FIRST_ARGUMENT] = [0, 4, 16];

const ALLOW: Instruction = [RETURN, 0, 0, 0x7fff0000];
const fail = (errno: number): Instruction => [RETURN, 0, 0, 0x50000 | errno];
const load = (offset: number): Instruction => [LOAD, 0, 0, offset];
const when = (test: number, operand: number, ...then: Instruction[]): Instruction[] => [
  [test, 0, then.length, operand],
  ...then,
];

export function canFilterCalls(): boolean {
  return process.arch in ARCHITECTURES;
}

/** The program for bubblewrap's `--seccomp`. It allows threads, and no new process. */
export function seccompFilter(): Buffer {
  const architecture = ARCHITECTURES[process.arch];
  if (!architecture) throw new Error(`There is no system call filter for ${process.arch}.`);
  const { EPERM, ENOSYS } = constants.errno;
  const refused = Object.values(REFUSED).flatMap((numbers) => numbers[architecture.column] ?? []);
  const program: Instruction[] = [
    // Calls by another convention have other numbers, and would slip past the rest.
    load(ARCHITECTURE),
    [IF_EQUAL, 1, 0, architecture.audit],
    fail(ENOSYS),
    load(NUMBER),
    ...when(IF_AT_LEAST, X32_CALLS, fail(ENOSYS)),
    ...refused.flatMap((number) => when(IF_EQUAL, number, fail(EPERM))),
    // A filter cannot see clone3's flags. Told that it does not exist, the C library uses clone.
    ...when(IF_EQUAL, CLONE3, fail(ENOSYS)),
    ...when(IF_EQUAL, architecture.clone, load(FIRST_ARGUMENT), ...when(IF_BITS, CLONE_THREAD, ALLOW), fail(EPERM)),
    ALLOW,
  ];
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, yes, no, operand], index) => {
    bytes.writeUInt16LE(code, index * 8);
    bytes.writeUInt8(yes, index * 8 + 2);
    bytes.writeUInt8(no, index * 8 + 3);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  });
  return bytes;
}
