import { Writable } from "node:stream";
import winston from "winston";

export default function () {
  return new Promise((resolve) => {
    const stream = new Writable({ write: (line) => resolve(`${line}`) });
    const transports = [new winston.transports.Stream({ stream })];
    winston.createLogger({ format: winston.format.json(), transports }).warn("low", { free: 3 });
  });
}
