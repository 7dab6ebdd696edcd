import * as z from "zod";
import { GloveboxError } from "../errors.ts";
import { formatPath, isObject } from "../values/json.ts";
import { MAX_PROBLEMS, type Path } from "./document.ts";
import { exactly, type Problems, readShape } from "./shape.ts";

/** An object of options. Anything else is refused without being quoted, since it may be a misplaced secret. */
export function optionsOf<T extends z.ZodRawShape>(shape: T): z.ZodType<z.output<z.ZodObject<T>>> {
  return z.custom<unknown>(isObject, "must be an object.").pipe(exactly(shape));
}

/** For a method that takes none, so that an option passed to it is refused and not ignored. */
export type NoOptions = Record<string, never>;
export const NO_OPTIONS = optionsOf({});

export const optionalText = z.string().optional();
export const optionalFlag = z.boolean().optional();

export function wholeNumber(least: number): z.ZodOptional<z.ZodType<number>> {
  const isWhole = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= least;
  return z.custom<number>(isWhole, `must be a whole number of ${least} or more.`).optional();
}

/** Checks what the operator passed to `method`, as a manifest is checked. Throws `INVALID_INPUT` with every problem. */
export function readOptions<T>(shape: z.ZodType<T>, options: unknown, method: string): T {
  return check(shape, options, (path) => `In ${method}, ${formatPath("", path) || "the argument"}`);
}

/** As `readOptions`, for one option that several methods take. Messages start with its `name`. */
export function readOption<T>(shape: z.ZodType<T>, value: unknown, name: string): T {
  return check(shape, value, (path) => formatPath(name, path));
}

function check<T>(shape: z.ZodType<T>, options: unknown, locate: (path: Path) => string): T {
  const found: string[] = [];
  const problems: Problems = {
    get isFull() {
      return found.length > MAX_PROBLEMS;
    },
    report: (path, problem) => void found.push(`${locate(path)} ${problem}`),
  };
  const read = readShape(problems, shape, options);
  if (read !== undefined) return read;
  throw new GloveboxError("INVALID_INPUT", found.join("\n"));
}
