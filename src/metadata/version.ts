/** What `min_system_version` and `max_system_version` are compared with. It is apart from the package's version. */
export const SYSTEM_VERSION = "1.0.0";
export const SDK_VERSION = 1;

/** MAJOR.MINOR.PATCH, with no suffix. */
export const VERSION_PATTERN = /^\d+\.\d+\.\d+$/;

/** Compares dotted integers, and gives -1, 0 or 1. A missing part counts as 0. */
export function compareVersions(left: string, right: string): number {
  const [lefts, rights] = [left.split("."), right.split(".")];
  for (let index = 0; index < Math.max(lefts.length, rights.length); index++) {
    const difference = Number(lefts[index] ?? 0) - Number(rights[index] ?? 0);
    if (difference !== 0) return Math.sign(difference);
  }
  return 0;
}
