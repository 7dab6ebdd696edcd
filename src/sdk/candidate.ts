export type CandidateLanguage = "python" | "javascript";

/** How a candidate failed. `wrong` is an assertion of the tests that did not hold. */
export type CandidateFailure = "wrong" | "error" | "timeout" | "memory";

export interface CandidateOptions {
  language: CandidateLanguage;
  source: string;
  /** For all its calls together, and for each `run` and `test`. Waiting for a core does not count. Default: 10,000. */
  timeoutMs?: number | undefined;
}

/** What a candidate's methods reject with when it is at fault. An error with no `result` is not its fault. */
export interface CandidateError extends Error {
  result: CandidateFailure;
}

export interface PythonTests {
  /** Runs first. If it fails, the task is at fault, and not the candidate. */
  setup?: string | undefined;
  /** The global names that then lead to the candidate. */
  names: string[];
  source: string;
}

/** Untrusted code in a jail of its own, with no permissions. Only plain data crosses. */
export interface Candidate {
  /** Calls one of its functions. Its calls share a process, and the changes that it makes to `args` are made here. */
  call<T = unknown>(name: string, args?: unknown[]): Promise<T>;
  /** Runs it as a program in a new process, and gives what it printed. */
  run(stdin?: string): Promise<string>;
  /** Runs Python tests against a Python candidate, each side in a new process. Resolves if they run to their end. */
  test(tests: PythonTests): Promise<void>;
  /** Ends the process of its calls. The end of the evaluator's call does so too. */
  close(): Promise<void>;
}
