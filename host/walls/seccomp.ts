// Namespaces leave a few ways to hold memory that is not resident, to multiply, or to reach the user's keys. A filter
// on system calls closes them.
import { constants } from "node:os";
import {
  ALLOW,
  assemble,
  type CallNumbers,
  fail,
  type Instruction,
  ifBits,
  ifEqual,
  keepBits,
  loadArgument,
  onCall,
  UNSAFE_CALLS,
} from "./bpf.ts";

const { EPERM, ENOSYS, EOPNOTSUPP, EAFNOSUPPORT } = constants.errno;

const CALL = {
  fork: [57],
  vfork: [58],
  clone: [56, 220],
  clone3: [435, 435],
  fallocate: [285, 47],
  socket: [41, 198],
  socketpair: [53, 199],
} satisfies Record<string, CallNumbers>;

const CLONE_THREAD = 0x10000;
const [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] = [1, 2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCKET_TYPE_BITS] = [1, 5, 0xf];

const refuse = (calls: CallNumbers[], errno: number): Instruction[] =>
  calls.flatMap((call) => onCall(call, fail(errno)));
const only = (values: number[], errno: number): Instruction[] => [
  ...values.flatMap((value) => ifEqual(value, ALLOW)),
  fail(errno),
];

/** For a plugin's process: threads, and no new process. Node makes none of these calls unless asked to start one. */
export function seccompFilter(): Buffer {
  return assemble([
    ...refuse([...Object.values(UNSAFE_CALLS), CALL.fork, CALL.vfork], EPERM),
    // A filter cannot see clone3's flags. Told that it does not exist, the C library uses clone.
    ...refuse([CALL.clone3], ENOSYS),
    ...onCall(CALL.clone, loadArgument(0), ...ifBits(CLONE_THREAD, ALLOW), fail(EPERM)),
  ]);
}

/**
 * For programs, which may start others and have a disk. A read-only mount does not stop one from connecting to a
 * socket in it, so `seesHostFolders` takes those away.
 */
export function programFilter(seesHostFolders: boolean): Buffer {
  const families = [AF_INET, AF_INET6, AF_NETLINK, ...(seesHostFolders ? [] : [AF_UNIX])];
  // One of a pair of datagram sockets can still send to a path.
  const pairs = [loadArgument(1), keepBits(SOCKET_TYPE_BITS), ...only([SOCK_STREAM, SOCK_SEQPACKET], EOPNOTSUPP)];
  return assemble([
    // Told that a call does not exist, most libraries find another way.
    ...refuse(Object.values(UNSAFE_CALLS), ENOSYS),
    // It would fill the disk faster than any poll.
    ...refuse([CALL.fallocate], EOPNOTSUPP),
    ...onCall(CALL.socket, loadArgument(0), ...only(families, EAFNOSUPPORT)),
    ...(seesHostFolders ? onCall(CALL.socketpair, ...pairs) : []),
  ]);
}
