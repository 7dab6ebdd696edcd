import type { OutsideContext } from "../../../src/sdk/outside.ts";
import type { ContextParts } from "./parts.ts";

export const OUTSIDE: ContextParts<OutsideContext> = {};
