import { spawn } from "node:child_process";
import { join } from "node:path";
import { cpuMeter, firstCore, quiet, tree } from "./processes.mjs";

/** One entrant of a row, in a process of its own. After a failure it keeps the error, and does nothing more. */
export class Entrant {
  rounds = [];
  error;
  /** The settings that it chose, in words. */
  setting;
  /** It was still using the CPU when the next entrant's turn came. */
  isRestless = false;
  #child;
  #ended;

  constructor(name, task) {
    this.name = name;
    this.task = task;
    const pin = task.isPinned ? ["taskset", "--cpu-list", firstCore()] : [];
    const [program, ...args] = [...pin, process.execPath, join(import.meta.dirname, "driver.mjs")];
    // A group of its own, so that whatever it starts can be ended with it.
    this.#child = spawn(program, args, { stdio: ["ignore", 2, 2, "ipc"], serialization: "advanced", detached: true });
    this.#ended = new Promise((resolve) => {
      this.#child.on("error", (error) => resolve({ error: error.message }));
      this.#child.on("exit", (code, signal) => resolve({ error: `Its process ended with ${signal ?? code}.` }));
    });
  }

  /** Resolves once all its processes have come to rest, so that their spinning costs nobody else. */
  async ask(command, argument) {
    if (this.error) return undefined;
    const { value, error } = await this.#send(command, argument);
    this.error = error;
    if (!error && !(await quiet(() => tree(this.#child.pid)))) this.isRestless ||= command === "round";
    return value;
  }

  async play(forMs) {
    const cpuMs = cpuMeter(this.#child.pid);
    const round = await this.ask("round", forMs);
    if (round) this.rounds.push({ ...round, cpuMs: cpuMs() });
  }

  async close() {
    const { error } = await this.#send("close");
    this.error ??= error;
    this.kill();
    await this.#ended;
  }

  kill() {
    try {
      if (this.#child.pid) process.kill(-this.#child.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }

  #send(command, argument) {
    const reply = new Promise((resolve) => this.#child.once("message", resolve));
    if (this.#child.connected) this.#child.send([command, argument]);
    return Promise.race([reply, this.#ended]);
  }
}
