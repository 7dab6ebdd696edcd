// What the system call filters of plugin processes and of programs share: Linux's numbers, and an assembler.
import { constants } from "node:os";

/** Numbers on x64 and on arm64, from Linux's unistd headers. */
export type CallNumbers = [x64: number, arm64?: number];

/** Calls that nothing in a jail may make. */
export const UNSAFE_CALLS: Record<string, CallNumbers> = {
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

const MACHINES: Record<string, { column: 0 | 1; audit: number }> = {
  x64: { column: 0, audit: 0xc000003e },
  arm64: { column: 1, audit: 0xc00000b7 },
};
const X32_CALLS = 0x40000000;

/** Classic BPF. A jump's `yes` and `no` count the instructions to skip. */
export type Instruction = [code: number, yes: number, no: number, operand: number];
const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, IF_BITS, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x45, 0x06];
/** Offsets in `struct seccomp_data`. */
const [NUMBER, ARCHITECTURE, ARGUMENTS] = [0, 4, 16];

const load = (offset: number): Instruction => [LOAD, 0, 0, offset];
const jump =
  (test: number) =>
  (operand: number, ...then: Instruction[]): Instruction[] => [[test, 0, then.length, operand], ...then];

export const ALLOW: Instruction = [RETURN, 0, 0, 0x7fff0000];
export const fail = (errno: number): Instruction => [RETURN, 0, 0, 0x50000 | errno];
export const loadArgument = (index: number): Instruction => load(ARGUMENTS + 8 * index);
export const keepBits = (bits: number): Instruction => [AND, 0, 0, bits];
export const ifEqual = jump(IF_EQUAL);
export const ifBits = jump(IF_BITS);

export function canFilterCalls(): boolean {
  return process.arch in MACHINES;
}

function machine() {
  const found = MACHINES[process.arch];
  if (!found) throw new Error(`There is no system call filter for ${process.arch}.`);
  return found;
}

/** `then` must end in an answer, since it may have loaded something in place of the call's number. */
export function onCall(numbers: CallNumbers, ...then: Instruction[]): Instruction[] {
  const number = numbers[machine().column];
  return number === undefined ? [] : ifEqual(number, ...then);
}

/** A program for bubblewrap's `--seccomp`, which allows every call that no rule answers. */
export function assemble(rules: Instruction[]): Buffer {
  const absent = fail(constants.errno.ENOSYS);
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
