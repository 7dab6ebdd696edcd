import { execFile } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

/** The first program of that name on PATH. Relative entries are passed over: they could run a program from an untrusted folder. */
export function onPath(name: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter((dir) => isAbsolute(dir))
    .map((dir) => join(dir, name))
    .find(isProgram);
}

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Runs a program to its end and gives what it printed. A failure's message is the end of its output. */
export function run(
  program: string,
  args: string[],
  options: { env: NodeJS.ProcessEnv; timeout: number; cwd?: string },
): Promise<string> {
  return new Promise((resolve, reject) => {
    const settings = { cwd: "/", killSignal: "SIGKILL", maxBuffer: 1 << 26, ...options } as const;
    const child = execFile(program, args, settings, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (error.killed) reject(new Error(`${program} did not end within ${options.timeout / 1000} s`));
      else
        reject(
          new Error((stderr || stdout).trim().slice(-1500) || `${program} ended with ${error.signal ?? error.code}`),
        );
    });
    child.stdin?.destroy();
  });
}
