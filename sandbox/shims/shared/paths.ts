import type { Copied } from "../../../src/protocol/shims.ts";

const METHODS =
  "basename dirname extname format isAbsolute join matchesGlob normalize parse relative resolve toNamespacedPath";

/** Node's own `path`, run by the process as though the working folder were the root. */
function flavour(name: "posix" | "win32", sep: string, delimiter: string) {
  const method =
    (method: string) =>
    (...args: Copied[]) =>
      host.native("path", name, method, args);
  return { sep, delimiter, ...Object.fromEntries(METHODS.split(" ").map((key) => [key, method(key)])) };
}

export const posix = flavour("posix", "/", ":");
export const win32 = flavour("win32", "\\", ";");

for (const path of [posix, win32]) Object.assign(path, { posix, win32 });
