import { type Command, InvalidArgumentError } from "commander";
import type { WithheldType } from "../kernel/index.ts";
import { type PluginFlags, repeatable, withPluginFlags } from "./flags.ts";

export interface ToolFlags extends PluginFlags {
  include?: WithheldType[];
}

/** The flags that decide what a model is offered. */
export function withToolFlags(command: Command): Command {
  const help = "also offer plugins of this type: evaluator, executor or reasoner";
  return withPluginFlags(command.option("--include <type>", help, repeatable));
}

export function wholeNumber(most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 0 to ${most}.`);
  };
}
