import pino from "pino";

export default async function () {
  const lines = [];
  const log = pino({ base: null, timestamp: false, redact: ["key"] }, { write: (line) => lines.push(line) });
  log.child({ job: 7 }).info({ key: "secret" }, "took %d ms", 12);
  return lines;
}
