// `wrap`: stores an existing MCP server, learns its tools, and enables it with the operator's decisions.
import { randomUUID } from "node:crypto";
import { realpathSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import * as z from "zod";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { type Manifest, parseManifest, type WrappedServer } from "../../src/formats/manifest.ts";
import { host } from "../../src/formats/manifest-shape.ts";
import { optionalFlag, optionsOf, readOption, readOptions } from "../../src/formats/options.ts";
import {
  changedTools,
  freeVersion,
  pinnedText,
  type ToolChange,
  toolsOf,
  withTools,
} from "../../src/formats/server.ts";
import { list, matching, id as pluginId } from "../../src/formats/shape.ts";
import { quote, suggest } from "../../src/formats/wording.ts";
import { SDK_VERSION } from "../../src/metadata/version.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { printable } from "../../src/values/text.ts";
import { checkSecret, noDecisions } from "../authority/authority.ts";
import { type Closed, closedPlaces, isSame, refuseClosedTargets } from "../authority/closed.ts";
import { type Grant, readGrant } from "../authority/grants.ts";
import { replaceSecret } from "../authority/revocation.ts";
import { emptyBundle } from "../packages/index.ts";
import { type ServerFiles, storeServer } from "../packages/server-files.ts";
import { refuseReservedId } from "../registry/admission.ts";
import { manifestOf } from "../registry/entries.ts";
import { step, versionOf } from "../registry/lifecycle.ts";
import { settingsFor } from "../registry/settings.ts";
import type { Introduction } from "../services/server/wire.ts";
import { holds } from "../store/files.ts";
import { newVersion } from "../store/index.ts";
import { commit, describeStep, type PluginChange, stateOf, sweepServerFiles, withDecisions } from "./changing.ts";
import type { Core } from "./core.ts";
import { requireRoom } from "./enabling.ts";

/** The operator's decisions about a server. They take the place of any that the same code had. */
export interface WrapOptions {
  /** For `npm:`, the server's arguments. For a folder, its command and then those. */
  args?: string[];
  /** Folders, each shown at its own path. */
  read?: string[];
  write?: string[];
  hosts?: string[];
  env?: Record<string, string>;
  /** By variable. The server gets a placeholder, and the kernel puts the value in its requests to those hosts. */
  secrets?: Record<string, { value: string; hosts: string[] }>;
  /** Default: all. */
  tools?: string[];
  /** Gives an update the home, grants and secrets of the version that it replaces. */
  keepAuthority?: boolean;
  /** As `plugins.confidential`, which alone takes it back. */
  confidential?: boolean;
}

export interface WrappedPlugin extends PluginChange {
  capabilities: string[];
  /** How its tools' definitions differ from those of the version that it replaces. */
  changedTools: ToolChange[];
}

const word = matching(/^[^\0]*$/, "Leave out the NUL character.");
const variable = matching(/^[A-Za-z_]\w*$/, 'Name a variable with letters, digits and "_".');
const OPTIONS = optionsOf({
  ...{ args: list(word), read: list(word), write: list(word), hosts: list(host), tools: list(z.string()) },
  env: z.record(variable, word).default({}),
  secrets: z.record(variable, z.strictObject({ value: z.string(), hosts: z.array(host).min(1) })).default({}),
  keepAuthority: optionalFlag,
  confidential: optionalFlag,
});
/** Of all that a server printed before it failed to start. */
const LAST_WORDS = 1500;
/** A shorter secret could be in any file by chance. */
const DISTINCT_LENGTH = 12;

/** @internal */
export async function wrap(core: Core, id: string, source: string, given: WrapOptions): Promise<WrappedPlugin> {
  const { store } = core;
  const options = readOptions(OPTIONS, given, "plugins.wrap()");
  const secrets = Object.entries(options.secrets);
  const blank = blankManifest(core, readOption(pluginId, id, "The id"), secrets);
  for (const [name, { value }] of secrets) checkSecret(blank, name, value);
  const grants = grantsFor(core, blank, options);
  requireRoom(core, blank);

  const inspect = (place: string, content: Buffer | string) => refuseSecretIn(place, content, options);
  inspect("an argument", options.args.join(" "));
  for (const [name, value] of Object.entries(options.env)) inspect(`the variable ${name}`, value);
  const closed = await closedPlaces(store);
  if (!readOption(word, source, "The source").startsWith("npm:")) await requireOwnFolder(source, closed, grants);
  const isClosed = (found: Parameters<typeof isSame>[1]) => closed.some(({ stats }) => isSame(stats, found));
  try {
    const files = await storeServer(source, options.args, { dataDir: store.dataDir, id, isClosed, inspect });
    const { version, ...server } = { ...files, args: inRealSpelling(files, options), env: options.env };
    const draft = { ...blank, description: `The MCP server ${server.source}`, server };
    const { serverInfo, tools } = await learn(core, draft, grants);

    const names = tools.map(({ name }) => name);
    const unknown = options.tools.find((name) => !names.includes(name));
    if (unknown !== undefined) {
      throw new GloveboxError("INVALID_INPUT", `The server has no tool ${quote(unknown)}. ${suggest(unknown, names)}`);
    }
    if (names.length === 0)
      throw new GloveboxError("LOAD_FAILED", "The server lists no tools, and only tools are passed on.");
    const wanted = version ?? /^(0|[1-9]\d{0,14})(\.(0|[1-9]\d{0,14})){2}$/.exec(String(serverInfo.version))?.[0];
    const only = options.tools.length > 0 && { only: options.tools };
    const manifest = withTools({ ...draft, version: wanted ?? draft.version, server: { ...server, ...only } }, tools);
    return await enable(core, manifest, pinnedText(server, tools), { ...options, grants });
  } finally {
    await sweepServerFiles(store, id);
  }
}

/** It may be granted any folder and any named host, so it declares the permissions and no targets. */
function blankManifest({ limits }: Core, id: string, secrets: [string, { hosts: string[] }][]): Manifest {
  const written = {
    ...{ id, version: "1.0.0", sdk_version: SDK_VERSION, author: "unknown", description: "-", license: "unknown" },
    ...{ entrypoint: "-", capabilities: [{ id, description: "-" }] },
    permissions: ["file_read", "file_write", "network_access"],
  };
  const manifest = parseManifest(JSON.stringify(written), "plugin.json", limits);
  refuseReservedId(manifest);
  const rules = secrets.map(([name, { hosts }]) => [name, { hosts, header: "", prefix: "" }]);
  return { ...manifest, runtime: "mcp", entrypoint: "", capabilities: [], secrets: Object.fromEntries(rules) };
}

type Options = z.output<typeof OPTIONS>;

/** A placeholder is no use to a server that has the key as well, as it would from a `.env` in its folder. */
function refuseSecretIn(place: string, content: Buffer | string, { secrets }: Options): void {
  for (const [name, { value }] of Object.entries(secrets)) {
    if (value.length < DISTINCT_LENGTH || !content.includes(value)) continue;
    const problem = `The value of ${name} is also in ${printable(place)}, where the server could read it`;
    throw new GloveboxError("INVALID_INPUT", `${problem}. Take it out of there, and wrap again.`);
  }
}

async function requireOwnFolder(source: string, closed: Closed[], grants: Grant[]): Promise<void> {
  const folder = await realpath(source).catch(() => resolve(source));
  if (closed.some(({ path }) => holds(path, folder))) {
    throw new GloveboxError("INVALID_PACKAGE", `${source} is closed to every plugin. Move the server elsewhere.`);
  }
  if (grants.some(({ targets }) => targets?.includes(folder))) {
    const problem = `${source} is the server's own folder, where it sees only a fixed copy, so it cannot be granted`;
    throw new GloveboxError("INVALID_INPUT", `${problem}. Keep its data in another folder, and grant that.`);
  }
}

/** One grant for each target, so that each can be revoked alone. */
function grantsFor({ store }: Core, manifest: Manifest, { read, write, hosts, secrets }: Options): Grant[] {
  const each = (permission: Grant["permission"], targets: string[]) =>
    targets.map((target) => ({ permission, targets: [target] }));
  const folders = [...each("file_read", [...read, ...write]), ...each("file_write", write)].map((grant) =>
    readGrant(grant, manifest),
  );
  refuseClosedTargets(folders, store.dataDir);
  return [
    ...folders,
    ...each("network_access", [...hosts, ...Object.values(secrets).flatMap((secret) => secret.hosts)]),
  ];
}

/** An argument that repeats a granted folder must lead to it in the jail, where it has only its real path. */
function inRealSpelling({ args }: ServerFiles, { read, write }: Options): string[] {
  return args.map((arg) => ([...read, ...write].includes(arg) ? realpathSync(arg) : arg));
}

/** Runs it once, with its folders and nothing else: no host, no secret, and a home that is thrown away. */
async function learn(
  core: Core,
  manifest: Manifest & { server: WrappedServer },
  grants: Grant[],
): Promise<Introduction> {
  const { store, limits, registry, calls, services } = core;
  const storeKey = randomUUID();
  const folders = grants.filter(({ permission }) => permission !== "network_access");
  const plugin = registry.opener.exactly({
    ...{ manifest, storeKey, origin: "loaded", path: undefined, settings: settingsFor(manifest, {}, limits) },
    decisions: { ...noDecisions(), grants: folders, isOnTrial: true },
    build: async () => emptyBundle(manifest, manifest.server.files),
  });
  let printed = "";
  const onLog = ({ message }: { message: string }) => {
    printed = `${printed}\n${message}`.slice(-LAST_WORDS);
  };
  await store.write(() => store.passingStores.add(storeKey));
  try {
    return (await calls.invoker.ask(plugin, {
      operation: "start",
      scope: scopeOf(),
      caller: { onLog },
    })) as Introduction;
  } catch (cause) {
    const { code, message } = errorInfo(cause);
    if (!["CRASHED", "TIMEOUT", "MEMORY_LIMIT", "LOAD_FAILED"].includes(code)) throw cause;
    const why =
      code === "TIMEOUT"
        ? `It did not answer within ${limits.timeoutMs} ms. Does it speak MCP on its standard input?`
        : message;
    const fix =
      "It had no network, and only its own files and the folders of --read and --write. Give it variables with --env.";
    const words = printed && `\nIt printed:${printed}`;
    throw new GloveboxError("LOAD_FAILED", printable(`The server did not list its tools. ${why}${words}\n${fix}`), {
      cause,
    });
  } finally {
    await plugin.close();
    await services.erasePassing([storeKey]);
  }
}

/** Installs, decides and enables in one transaction. The server has just started, so it needs no other trial. */
async function enable(
  core: Core,
  learned: Manifest,
  pinned: string,
  { grants, secrets, keepAuthority, confidential }: Options & { grants: Grant[] },
): Promise<WrappedPlugin> {
  const { store, registry } = core;
  const { id } = learned;
  return store.content.withStaged(Buffer.from(pinned), async (staged) => {
    const digest = staged.sha256;
    const wrapped = await store.write(() => {
      const before = stateOf(store, id);
      const manifest = { ...learned, version: freeVersion(learned.version, digest, before.versions) };
      const { version, capabilities } = manifest;
      requireRoom(core, manifest);
      const draft = newVersion(manifest, digest, staged);
      if (!keepAuthority) store.decisions.clear(id, digest);
      if (confidential && !store.marks.confidential(id)) store.marks.setConfidential(id, []);
      for (const grant of grants) store.decisions.grant(draft, grant);
      for (const [name, { value }] of Object.entries(secrets)) replaceSecret(store, draft, name, value);
      store.installs.keepPackage(id, staged);
      commit(store, step(before, { command: "install", version: withDecisions(store, draft) }));
      const isUpdate = before.serving !== version;
      const taken = step(stateOf(store, id), { command: "enable", version, keepAuthority: keepAuthority && isUpdate });
      commit(store, taken);
      const old = before.serving === null ? [] : toolsOf(manifestOf(versionOf(before, before.serving)));
      return {
        ...describeStep(taken),
        capabilities: capabilities.map((each) => each.id),
        changedTools: changedTools(old, toolsOf(manifest)),
      };
    });
    await registry.announce();
    return wrapped;
  });
}
