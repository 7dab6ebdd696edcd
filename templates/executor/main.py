import math
import time

from glovebox import BlockingContext, ExecutorPlugin, JobResult, JobSpec


# For a scheduler whose jobs outlast a call, give submit, poll, cancel and collect_outputs in place of execute_job.
class Timed(ExecutorPlugin):
    def execute_job(self, job: JobSpec, context: BlockingContext) -> JobResult:
        began = time.monotonic()
        ended = context.exec(
            job.command[0],
            job.command[1:],
            env=job.env,
            stdout_file="stdout.txt",
            stderr_file="stderr.txt",
            timeout_ms=math.ceil(job.timeout_seconds * 1000) if job.timeout_seconds else None,
            memory_mb=job.resources.memory_mb,
        )
        return JobResult(exit_code=ended.exit_code, observations={"seconds": time.monotonic() - began})
