import type { GuestCall } from "../call.ts";

const turnsOfCalls = new WeakMap<GuestCall, { free: number; waiting: (() => void)[] }>();

/**
 * Settles when this call may begin another request, with the function that ends its turn. Each turn takes up to two
 * of the call's open requests. Some stay free, or an abort would wait behind the very requests that it should end.
 */
export async function takeTurn(call: GuestCall): Promise<() => void> {
  const turns = turnsOfCalls.get(call) ?? { free: Math.max(1, (call.limits.openRequests - 1) >> 1), waiting: [] };
  turnsOfCalls.set(call, turns);
  if (turns.free > 0) turns.free--;
  else await new Promise<void>((resolve) => turns.waiting.push(resolve));
  return () => {
    const next = turns.waiting.shift();
    if (next) next();
    else turns.free++;
  };
}
