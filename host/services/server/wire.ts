// Stands where a plugin's frames would: the supervisor's messages become MCP, and the server's become the supervisor's.
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { messageOf } from "../../../src/errors.ts";
import type { Manifest } from "../../../src/formats/manifest.ts";
import { readTools, type ToolDefinition } from "../../../src/formats/server.ts";
import { type Limits, limitExceeded } from "../../../src/limits.ts";
import * as Message from "../../../src/protocol/messages.ts";
import type { Failure, Head } from "../../../src/protocol/payloads.ts";
import { isObject, type JsonObject } from "../../../src/values/json.ts";
import type { Scope } from "../../../src/values/scope.ts";
import { cut } from "../../../src/values/text.ts";
import { type Confined, isResting } from "../../jail/index.ts";
import type { Listener, Wire } from "../../supervisor/index.ts";
import { Peer, type PeerListener, type Response } from "./peer.ts";

const GREETING = {
  protocolVersion: "2025-11-25",
  capabilities: { roots: {} },
  clientInfo: { name: "glovebox", version: "1" },
};
/** By MCP's name, an index into `LOG_LEVELS`. */
const LEVELS = new Map(Object.entries({ debug: 0, info: 1, notice: 1, warning: 2 }));
const [INFO, ERROR] = [1, 3];
const MAX_PAGES = 100;
const REST_WITHIN_MS = 500;

export interface ServerSetup {
  manifest: Manifest;
  limits: Limits;
  scope: Scope;
  roots: string[];
  /** Is given each list of its tools. It rejects if the server may not go on with those. */
  review(tools: ToolDefinition[]): Promise<void>;
}

/** What a call to `start` gives. */
export interface Introduction {
  serverInfo: JsonObject;
  tools: ToolDefinition[];
}

interface LiveCall {
  head: string;
  inputs: string;
  /** Its id in JSON-RPC, once it is sent. */
  request?: number;
}

export class ServerWire implements Wire, PeerListener {
  readonly #confined: Confined;
  readonly #listener: Listener;
  readonly #setup: ServerSetup;
  readonly #peer: Peer;
  readonly #names: Map<string, string>;
  readonly #calls = new Map<number, LiveCall>();
  readonly #introduction: Introduction = { serverInfo: {}, tools: [] };
  /** While there are any, calls wait here: the server is starting, its tools are in doubt, or it may be stuck. */
  #holds = 0;
  #listing: "none" | "running" | "outdated" = "running";
  #hasNewRoots = false;
  #lastCall = Message.NO_CALL;
  #isClosed = false;

  constructor(confined: Confined, listener: Listener, setup: ServerSetup) {
    this.#confined = confined;
    this.#listener = listener;
    this.#setup = setup;
    this.#names = new Map(setup.manifest.capabilities.map(({ id, tool }) => [id, JSON.stringify(tool?.name)]));
    this.#peer = new Peer(confined, setup.limits, setup.scope, this);
    confined.socket(2).on("data", (text: string) => this.printed(text.trimEnd()));
    // Its memory is watched from its hello, so that comes as soon as the process has an owner.
    queueMicrotask(() => {
      listener.receive([Message.HELLO]);
      this.#holdUntil(this.#greet());
      listener.caughtUp();
    });
  }

  get piped(): number {
    return this.#peer.bytesRead;
  }

  get congested(): boolean {
    return this.#peer.congested;
  }

  send(message: Message.ToProcess): void {
    if (message[0] === Message.STOP) this.#confined.input.end();
    if (message[0] === Message.CANCEL) this.#cancel(message[1]);
    if (message[0] !== Message.CALL) return;
    const [, id, , head, inputs] = message;
    const call = { head, inputs };
    this.#calls.set(id, call);
    this.#lastCall = id;
    this.#listener.receive([Message.ENTER, id]);
    if (this.#holds === 0) this.#forward(id, call);
  }

  /** A call begins as it is sent, so none is ever taken back. */
  fence(): void {}

  readJournal(): boolean {
    return true;
  }

  close(): void {
    this.#isClosed = true;
    this.#calls.clear();
    this.#peer.close();
  }

  answer(method: string): JsonObject | undefined {
    if (method !== "roots/list") return method === "ping" ? {} : undefined;
    this.#hasNewRoots = this.#setup.roots.length > 0;
    return { roots: this.#setup.roots.map((folder) => ({ uri: pathToFileURL(folder).href })) };
  }

  notified(method: string, { level, data, progressToken, progress, total, message }: JsonObject): void {
    if (method === "notifications/message") {
      this.printed(typeof data === "string" ? data : JSON.stringify(data ?? ""), LEVELS.get(level as string) ?? ERROR);
    } else if (method === "notifications/tools/list_changed") {
      if (this.#listing === "none") this.#holdUntil(this.#list());
      else this.#listing = "outdated";
    } else if (method === "notifications/progress" && this.#calls.has(progressToken as number)) {
      if (typeof progress !== "number" || progress < 0) return;
      // With no total, it nears the end without reaching it.
      const fraction = Math.min(1, progress / (typeof total === "number" && total > 0 ? total : progress + 1));
      const text = typeof message === "string" ? message : "";
      this.#listener.receive([Message.PROGRESS, progressToken as number, Math.round(fraction * 1e6), text]);
    }
  }

  /** MCP does not say whose a line is. All calls here have one scope, so the latest takes it. */
  printed(text: string, level = INFO): void {
    if (this.#isClosed || text === "") return;
    this.#listener.receive([
      Message.LOG,
      this.#calls.has(this.#lastCall) ? this.#lastCall : Message.NO_CALL,
      level,
      text,
    ]);
  }

  caughtUp(): void {
    this.#listener.caughtUp();
  }

  broke(reason: string): void {
    this.#listener.kill(reason);
  }

  #forward(id: number, call: LiveCall): void {
    const [operation, capability] = JSON.parse(call.head) as Head;
    if (operation !== "execute") {
      const value = operation === "start" ? JSON.stringify(this.#introduction) : "{}";
      queueMicrotask(() => this.#end(id, [Message.RETURNED, id, value]));
      return;
    }
    const params = `{"name":${this.#names.get(capability)},"arguments":${call.inputs},"_meta":{"progressToken":${id}}}`;
    call.request = this.#peer.request("tools/call", params, (response) => {
      if ("text" in response) this.#end(id, [Message.RETURNED, id, response.text]);
      else this.#fail(id, response.refusal);
    });
  }

  #end(id: number, answer: Message.FromGuest): void {
    if (!this.#calls.delete(id)) return;
    this.#listener.receive(answer);
    this.#listener.caughtUp();
  }

  #fail(id: number, { code, message }: Failure): void {
    this.#end(id, [Message.FAILED, id, JSON.stringify({ code, message: cut(message, this.#setup.limits.errorBytes) })]);
  }

  /** A server does not answer a cancelled request, so a ping tells whether it is still there for the next. */
  #cancel(id: number): void {
    const request = this.#calls.get(id)?.request;
    if (request !== undefined) {
      this.#peer.cancel(request);
      const watch = setInterval(() => {
        // It may be busy with another call, which has a deadline of its own.
        const isBusy = [...this.#calls.values()].some((call) => call.request !== undefined);
        if (this.#isClosed) clearInterval(watch);
        else if (!isBusy) this.broke("a call in it did not end when it was told to");
      }, this.#setup.limits.stopTimeoutMs).unref();
      this.#holdUntil(this.#ping().finally(() => clearInterval(watch)));
    }
    // The caller is given the reason for the cancelling, whatever is said here.
    this.#fail(id, { code: "CRASHED", message: "" });
  }

  #holdUntil(work: Promise<unknown>): void {
    this.#holds++;
    work.then(
      () => {
        if (--this.#holds > 0) return;
        for (const [id, call] of this.#calls) if (call.request === undefined) this.#forward(id, call);
      },
      (error) => {
        const message = cut(messageOf(error), this.#setup.limits.errorBytes);
        this.broke(message.split("\n", 1)[0] as string);
        for (const id of this.#calls.keys()) this.#fail(id, { code: "LOAD_FAILED", message });
      },
    );
  }

  /** An error is a sign of life too. */
  #ping(): Promise<Response> {
    return new Promise((resolve) => this.#peer.request("ping", "{}", resolve));
  }

  async #ask(method: string, params: JsonObject): Promise<JsonObject> {
    const response = await new Promise<Response>((resolve) =>
      this.#peer.request(method, JSON.stringify(params), resolve),
    );
    if ("refusal" in response) throw new Error(`Its answer to ${method} cannot be read. ${response.refusal.message}`);
    const { result, error } = response.message;
    if (isObject(result)) return result as JsonObject;
    throw new Error(`It refused ${method}: ${JSON.stringify(error ?? null)}`);
  }

  async #greet(): Promise<void> {
    const { serverInfo } = await this.#ask("initialize", GREETING);
    const { name, version } = Object(serverInfo);
    this.#introduction.serverInfo = { name: cut(String(name), 128), version: cut(String(version), 64) };
    this.#peer.notify("notifications/initialized");
    await this.#list();
    if (!this.#hasNewRoots) return;
    // MCP has no word for "I have taken in your roots", and a call that came sooner would find its folders refused.
    await this.#ping();
    const until = performance.now() + REST_WITHIN_MS;
    while (!isResting(this.#confined.root()) && performance.now() < until) await sleep(1);
  }

  async #list(): Promise<void> {
    const { limits, review } = this.#setup;
    do {
      this.#listing = "running";
      const listed: unknown[] = [];
      const before = this.piped;
      for (let pages = 0, cursor: unknown; pages === 0 || (typeof cursor === "string" && cursor !== ""); pages++) {
        const page = await this.#ask("tools/list", typeof cursor === "string" ? { cursor } : {});
        if (pages >= MAX_PAGES || this.piped - before > limits.valueBytes) {
          throw limitExceeded("Its list of tools does not end", limits, "valueBytes");
        }
        if (Array.isArray(page.tools)) for (const tool of page.tools) listed.push(tool);
        cursor = page.nextCursor;
      }
      this.#introduction.tools = readTools(listed, limits);
      await review(this.#introduction.tools);
    } while ((this.#listing as string) === "outdated");
    this.#listing = "none";
  }
}
