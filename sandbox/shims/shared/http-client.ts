// What `node:http` and `node:https` have in common. Packages import them long before any request, so the rest loads later.
import EventEmitter from "../node/events.ts";
import { coded } from "./define.ts";
import type { Options } from "./http-request.ts";

export const requests = () => require<typeof import("./http-request.ts")>("./http-request.ts");

/** The fields of a URL that are options. A result of the older `url.parse` has them as they are. */
function optionsOf(given: unknown): Options {
  const isUrl = typeof given === "string" || given instanceof URL;
  return isUrl ? (host.native("url.toHttpOptions", `${given}`) as Options) : (given as Options);
}

export function clientOf(protocol: string, defaultPort: number) {
  /** It holds no socket. It is no class, since older packages call it from their own constructors. */
  function Agent(this: object | undefined, options: object = {}) {
    const limits = { maxSockets: Infinity, maxFreeSockets: 256, maxTotalSockets: Infinity, keepAlive: false };
    const state = { protocol, defaultPort, options: { ...options }, requests: {}, sockets: {}, freeSockets: {} };
    return Object.assign(this instanceof Agent ? this : Object.create(Agent.prototype), limits, state);
  }
  Object.setPrototypeOf(Agent.prototype, EventEmitter.prototype);
  Object.assign(Agent.prototype, { destroy() {}, getName: ({ host, port }: Options = {}) => `${host}:${port}:` });
  const globalAgent = Agent.call(undefined);

  function request(...args: unknown[]) {
    const onResponse = args.find((each) => typeof each === "function") as (() => void) | undefined;
    const options: Options = Object.assign({}, ...args.filter((each) => each !== onResponse).map(optionsOf));
    if ((options.protocol || protocol) !== protocol) {
      const message = `Protocol "${options.protocol}" not supported. Expected "${protocol}"`;
      throw coded(new TypeError(message), "ERR_INVALID_PROTOCOL");
    }
    return new (requests().ClientRequest)({ ...options, protocol, agent: options.agent || globalAgent }, onResponse);
  }
  return { Agent, globalAgent, request, get: (...args: unknown[]) => request(...args).end() };
}
