/** The folders under `plugins/` that every kernel loads. Of these, only the evaluators come trusted. */
export const BUILT_IN: readonly string[] = ["eval", "search", "coder", "local", "slurm"];
