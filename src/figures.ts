// How numbers are written for people, in the console, the terminal and messages. Nothing is rounded without a mark.

export const ROUNDED = "≈";

/** Every digit. Whole numbers are grouped in thousands. */
export const exact = (value: number): string =>
  Number.isSafeInteger(value) ? value.toLocaleString("en-US") : String(value);

/** As in "1 call" and "2 calls". */
export const counted = (value: number, noun: string) => `${exact(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Three significant digits, or the nearest whole number if that has more. Marked if any digit is lost. */
export function rounded(value: number): string {
  const near = Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3));
  return (near === value ? "" : ROUNDED) + exact(near);
}

/** In the largest unit that fits, and so often rounded. */
export function roundedBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB"];
  const power = Math.max(
    0,
    units.findLastIndex((_, at) => bytes >= 1024 ** at),
  );
  return `${rounded(bytes / 1024 ** power)} ${units[power]}`;
}
