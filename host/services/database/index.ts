import type { ServiceGroup } from "../service.ts";

export function create(): ServiceGroup {
  return { requests: {} };
}
