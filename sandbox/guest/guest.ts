import type { ErrorCode } from "../../src/errors.ts";
import type { BundleFunction } from "../../src/protocol/bundle.ts";
import { FAILED, type FromGuest, LOG, LOG_LEVELS, RETURNED } from "../../src/protocol/messages.ts";
import type { RequestHead } from "../../src/protocol/network.ts";
import type { Head, Setup } from "../../src/protocol/payloads.ts";
import type { Exchange, LogLevel } from "../../src/protocol/shims.ts";
import type { Plugin } from "../../src/sdk/plugin.ts";
import { cut } from "../../src/values/text.ts";
import { readAsset } from "./artifacts.ts";
import { callEnded, GuestCall } from "./call.ts";
import { contextFor } from "./context.ts";
import { describeThrown, GuestFault } from "./failure.ts";
import { OPERATIONS } from "./operations.ts";
import { exchangeThroughKernel } from "./services/exchange.ts";
import { fetchThroughKernel } from "./services/fetch.ts";
import { Carrier } from "./services/fetch-carrier.ts";

/** What a runtime gives the guest. */
export interface Platform {
  send(message: FromGuest): void;
  /** Compiles the plugin's bundle. */
  bundle(): BundleFunction;
  require(name: string): unknown;
  /** The call on whose behalf code is running now, as far as the runtime can tell. */
  currentCall(): number;
  /** Settles in a later turn of the event loop, on behalf of that call. */
  later(call: number, delayMs: number): Promise<void>;
  /** The plugin's `start()` has ended. If it failed, this instance must get no more calls. */
  started(isUsable: boolean): void;
}

/** One instance of a plugin: its lifecycle and its live calls. The same in both runtimes. */
export class Guest {
  readonly #platform: Platform;
  readonly #setup: Setup;
  /** Oldest first. Nearly always there is one, for which a Map costs more than it saves. */
  readonly #calls: GuestCall[] = [];
  /** Set from the import until `stop()`. */
  #loaded: Plugin | undefined;
  #starting: Promise<Plugin> | undefined;
  #started: Plugin | undefined;

  constructor(platform: Platform, setup: Setup) {
    this.#platform = platform;
    this.#setup = setup;
  }

  /** Runs a call to its answer. It never rejects. */
  async begin(id: number, head: string, inputs: string): Promise<void> {
    const call = new GuestCall(id, this.#setup.limits, this.#platform.send);
    this.#calls.push(call);
    let answer: FromGuest;
    try {
      // Not as a list, which would run an iterator in an instance that is too rarely used to be optimised.
      const { 0: operation, 1: capability, 2: facts }: Head = JSON.parse(head);
      const plugin = this.#started ?? (await this.#awaitStart(call));
      const { run, encode } = OPERATIONS[operation];
      const ctx = contextFor(call, facts, this.#setup.config);
      const text = encode(call, await run(plugin, capability, JSON.parse(inputs), ctx));
      answer = [RETURNED, id, typeof text === "string" ? text : await text];
    } catch (thrown) {
      const failure = { ...describeThrown(thrown, call.limits), refused: call.refusedRequest(thrown) };
      answer = [FAILED, id, JSON.stringify(failure)];
    }
    this.#end(call);
    this.#platform.send(answer);
  }

  reply(id: number, request: number, text: string, bytes: Uint8Array | null): void {
    this.#find(id)?.settle(request, text, bytes);
  }

  cancel(id: number, code: ErrorCode): void {
    this.#find(id)?.cancel(code);
  }

  /** Ends a call here, whether or not its code has settled. */
  forget(id: number): void {
    const call = this.#find(id);
    if (call) this.#end(call);
  }

  /** Runs the plugin's `stop()`, at most once. It never rejects. */
  async stop(): Promise<void> {
    const plugin = this.#loaded;
    this.#loaded = undefined;
    try {
      await plugin?.stop?.();
    } catch (thrown) {
      this.log("error", `stop() failed: ${describeThrown(thrown, this.#setup.limits).message}`);
    }
  }

  /** If the current call has ended or is not known, the runtime puts the line in the instance's own log. */
  log(level: LogLevel, text: string): void {
    const call = this.#platform.currentCall();
    this.#platform.send([LOG, call, LOG_LEVELS.indexOf(level), cut(text, this.#setup.limits.logBytes)]);
  }

  async fetch(request: Request): Promise<Response> {
    return fetchThroughKernel(new Carrier(this.#liveCall(), this.#calls), request);
  }

  exchange(head: RequestHead): Exchange {
    return exchangeThroughKernel(new Carrier(this.#liveCall(), this.#calls), head);
  }

  #find(id: number): GuestCall | undefined {
    return this.#calls.find((call) => call.id === id);
  }

  #end(call: GuestCall): void {
    call.end();
    const calls = this.#calls;
    if (calls[calls.length - 1] === call) calls.pop();
    else if (calls.includes(call)) calls.splice(calls.indexOf(call), 1);
  }

  // Code with no ctx at hand acts for the current call, or failing that for another: all are of one scope.
  #anyCall(): GuestCall | undefined {
    return this.#find(this.#platform.currentCall()) ?? this.#calls[0];
  }

  #liveCall(): GuestCall {
    const call = this.#anyCall();
    if (!call) throw callEnded();
    return call;
  }

  async #awaitStart(call: GuestCall): Promise<Plugin> {
    const isFirst = !this.#starting;
    this.#starting ??= this.#start();
    const plugin = await this.#starting;
    // A turn of its own, so that what it logs is not put down to the call that started the instance.
    if (!isFirst) await this.#platform.later(call.id, 0);
    if (call.ended) throw callEnded();
    return plugin;
  }

  async #start(): Promise<Plugin> {
    const { config, limits } = this.#setup;
    let step = "Importing the plugin";
    try {
      const plugin = await this.#import();
      this.#loaded = plugin;
      step = "start()";
      await plugin.start?.({ config, asset: async (name) => readAsset(this.#liveCall(), name) });
      this.#started = plugin;
      this.#platform.started(true);
      return plugin;
    } catch (thrown) {
      const failure = describeThrown(thrown, limits);
      this.#platform.started(false);
      await Promise.race([this.stop(), this.#platform.later(this.#platform.currentCall(), limits.stopTimeoutMs)]);
      throw new GuestFault("LOAD_FAILED", `${step} failed: ${failure.message}`, failure);
    }
  }

  async #import(): Promise<Plugin> {
    let exported: unknown;
    const register = (plugin: unknown) => {
      exported = plugin;
    };
    await this.#platform.bundle()({ register, require: (name) => this.#platform.require(name) });
    if (typeof Object(exported).execute === "function") return exported as Plugin;
    throw new Error("its default export has no execute(). Write: export default definePlugin({ execute() { … } })");
  }
}
