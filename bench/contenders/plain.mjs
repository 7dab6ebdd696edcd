// No sandbox and no thread: a function call.
import { jobModule } from "../harness/jobs.mjs";

export async function open({ job }) {
  const { default: run } = await import(jobModule(job));
  return { call: (inputs) => run(inputs), close() {} };
}
