// The system call filter for programs. Unlike a plugin's own process they may start others, and they have a disk.
import { constants } from "node:os";

const { ENOSYS, EOPNOTSUPP, EAFNOSUPPORT } = constants.errno;

/** Numbers on x64 and on arm64. Told that a call does not exist, most libraries find another way. */
const ABSENT: Record<string, [x64: number, arm64: number]> = {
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

const MACHINE =
  process.arch === "arm64"
    ? ({ column: 1, audit: 0xc00000b7, socket: 198, socketpair: 199, fallocate: 47 } as const)
    : ({ column: 0, audit: 0xc000003e, socket: 41, socketpair: 53, fallocate: 285 } as const);
const [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] = [1, 2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCKET_TYPE_BITS] = [1, 5, 0xf];

/** Classic BPF, as `[code, skip if true, skip if false, operand]`. */
type Step = [number, number, number, number];
const read = (offset: number): Step => [0x20, 0, 0, offset];
const answer = (errno: number): Step => [0x06, 0, 0, errno ? 0x50000 | errno : 0x7fff0000];
const ifEqual = (value: number, ...then: Step[]): Step[] => [[0x15, 0, then.length, value], ...then];
const only = (values: number[], errno: number): Step[] => [
  ...values.flatMap((value) => ifEqual(value, answer(0))),
  answer(errno),
];

/** A read-only mount does not stop a program from connecting to a socket in it, so `seesHostFolders` takes those away. */
export function programFilter(seesHostFolders: boolean): Buffer {
  const families = [AF_INET, AF_INET6, AF_NETLINK, ...(seesHostFolders ? [] : [AF_UNIX])];
  // One of a pair of datagram sockets can still send to a path.
  const pairs: Step[] = [read(24), [0x54, 0, 0, SOCKET_TYPE_BITS], ...only([SOCK_STREAM, SOCK_SEQPACKET], EOPNOTSUPP)];
  const steps: Step[] = [
    // Calls by another convention, 32-bit or x32, have other numbers.
    read(4),
    [0x15, 1, 0, MACHINE.audit],
    answer(ENOSYS),
    read(0),
    [0x35, 0, 1, 0x40000000],
    answer(ENOSYS),
    ...Object.values(ABSENT).flatMap((numbers) => ifEqual(numbers[MACHINE.column], answer(ENOSYS))),
    // It would fill the disk faster than any poll.
    ...ifEqual(MACHINE.fallocate, answer(EOPNOTSUPP)),
    ...ifEqual(MACHINE.socket, read(16), ...only(families, EAFNOSUPPORT)),
    ...(seesHostFolders ? ifEqual(MACHINE.socketpair, ...pairs) : []),
    answer(0),
  ];
  const words = steps.flatMap(([code, yes, no, operand]) => [code | (yes << 16) | (no << 24), operand]);
  return Buffer.from(Uint32Array.from(words).buffer);
}
