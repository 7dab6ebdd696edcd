import PQueue from "p-queue";

export default async function () {
  const queue = new PQueue({ concurrency: 2, autoStart: false });
  const started = [];
  let running = 0;
  let peak = 0;
  const job = (name) => async () => {
    started.push(name);
    peak = Math.max(peak, ++running);
    await new Promise((resolve) => setTimeout(resolve, 5));
    running--;
    return name.toUpperCase();
  };
  const jobs = ["low", "normal", "high", "urgent"].map((name, priority) => queue.add(job(name), { priority }));
  await queue.start().onIdle();
  return { started, peak, results: await Promise.all(jobs) };
}
