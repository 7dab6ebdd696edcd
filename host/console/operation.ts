import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { PERMISSIONS } from "../../src/metadata/enums.ts";

/** One thing that a page may ask for. The browser takes its types from these, so the two cannot drift apart. */
export interface Operation<Args, Result> {
  /** `signal` aborts when the page stops waiting. */
  (args: unknown, signal: AbortSignal): Promise<Result>;
  /** Never set. It only carries the type. */
  args?: Args;
}

export function operation<Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  run: (args: z.output<z.ZodObject<Shape>>, signal: AbortSignal) => Promise<Result>,
): Operation<z.input<z.ZodObject<Shape>>, Result> {
  const schema = z.strictObject(shape);
  return (args, signal) => {
    const { data, error } = schema.safeParse(args);
    if (error) throw new GloveboxError("INVALID_INPUT", z.prettifyError(error));
    return run(data, signal);
  };
}

export const id = z.string();
export const optionalText = z.string().optional();
export const names = z.array(z.string()).optional();
export const permission = z.enum(PERMISSIONS);
export const flag = z.boolean().optional();
export const cursor = z.int().nonnegative().optional();
