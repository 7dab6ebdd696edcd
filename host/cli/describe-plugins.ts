// Plugins as an operator reads about them. An author's text never gets a line of its own making.
import type { Manifest } from "../../src/formats/manifest.ts";
import { shellWord } from "../../src/formats/wording.ts";
import { describeReach } from "../../src/values/grant.ts";
import type {
  EnabledPlugin,
  InstalledPlugin,
  PermissionTally,
  PluginAuthority,
  PluginChange,
  PluginDetails,
  PluginRequest,
  PluginSummary,
  PluginUpdate,
  ToolChange,
  WrappedPlugin,
} from "../kernel/index.ts";
import { milliseconds } from "./describe.ts";
import { type Output, styled, type Text } from "./output.ts";

/** An update, enabled without `--keep-authority` and with it. */
export type Ways = Record<"fresh" | "keeping", PluginChange>;

type Effects = Pick<PluginChange, "effects">;

const dollars = (usd: number): string => `$${usd}`;

function section(output: Output, title: string, rows: Text[][]): void {
  if (rows.length === 0) return;
  output.line(styled("bold", title));
  output.table([], rows, "  ");
}

const column = (lines: Text[]): Text[][] => lines.map((line) => [line]);

const requestRows = (requests: PluginRequest[]): Text[][] => requests.map(({ name, text }) => [name, text]);

export function describeChange(output: Output, title: string, { effects }: Effects): void {
  section(output, title, column(effects));
}

function statusOf({ status }: PluginSummary): Text {
  const style = { enabled: "green", error: "red", disabled: "dim" } as const;
  return styled(status in style ? style[status as keyof typeof style] : "yellow", status);
}

function identity({ author, description, capabilities }: Manifest, digest: string): Text[][] {
  return [
    ["Says it is by", author],
    ["Description", description],
    ["Capabilities", capabilities.flatMap(({ id, aliases }) => [id, ...aliases]).join(", ")],
    ["Digest", digest],
  ];
}

export function describeList(output: Output, plugins: PluginSummary[]): void {
  output.table(
    ["ID", "VERSION", "STATUS", "TYPE", "CALLS", "FAILURES", "MEDIAN", "COST", "UPDATE"],
    plugins.map((each) => [
      ...[each.id, each.version, statusOf(each), each.type, String(each.calls), String(each.failures)],
      ...[
        each.latencyMs ? milliseconds(each.latencyMs.median) : "-",
        dollars(each.costUsd),
        each.pendingVersion ?? "-",
      ],
    ]),
  );
}

export function describeInstalled(output: Output, installed: InstalledPlugin & Effects, ways?: Ways): void {
  const { id, version, digest, manifest, requests, update, needsEnable } = installed;
  section(output, `Installed ${id} ${version}`, identity(manifest, digest));
  section(output, "It asks to", requestRows(requests));
  if (requests.length === 0) output.line("It asks for nothing.");
  if (update) describeUpdate(output, version, update);
  for (const line of installed.effects) output.line(line);
  if (ways) describeWays(output, ways);
  else if (needsEnable) output.line(`Installing ran none of its code. Enable it with: glovebox plugins enable ${id}`);
}

function describeWays(output: Output, { fresh, keeping }: Ways): void {
  describeChange(output, `If you run: glovebox plugins enable ${fresh.id}`, fresh);
  describeChange(output, `If you run: glovebox plugins enable ${fresh.id} --keep-authority`, keeping);
  output.line(`Or drop it with: glovebox plugins discard ${fresh.id}`);
}

function describeUpdate(output: Output, version: string, update: PluginUpdate): void {
  const rows: Text[][] = [];
  for (const name of ["permissions", "hosts", "programs", "api", "calls", "secrets", "capabilities"] as const) {
    const change = update[name];
    for (const item of change.added) rows.push([styled("yellow", "added"), name, item]);
    for (const item of change.removed) rows.push(["removed", name, item]);
    for (const item of "changed" in change ? change.changed : []) rows.push([styled("yellow", "changed"), name, item]);
  }
  const { trust, runtime, from } = update;
  if (trust.before !== trust.after) rows.push([styled("yellow", trust.after ? "added" : "removed"), "trust"]);
  if (runtime.before !== runtime.after) rows.push([styled("yellow", "changed"), "runtime", runtime.after]);
  section(output, `From ${from} to ${version}`, rows.length > 0 ? rows : [["No change in authority or capabilities."]]);
  output.table(
    [],
    update.cautions.map((line) => [styled("yellow", line)]),
    "  ",
  );
  section(output, "It breaks callers", column(update.breaking));
  describeToolChanges(output, update.changedTools);
}

function describeToolChanges(output: Output, changes: ToolChange[]): void {
  const rows = changes.flatMap(({ tool, field, before, after }) => [
    [tool, field, "was", before],
    [tool, field, styled("yellow", "is now"), after],
  ]);
  section(output, "Its tools' definitions differ", rows);
}

function serverRows({ server }: Manifest): Text[][] {
  if (!server) return [];
  const rows = [
    ["Command", [...server.command, ...server.args].map(shellWord).join(" ")],
    ["Variables", Object.keys(server.env).join(", ")],
    ["Its Python", server.interpreter.folders.join(", ")],
  ];
  return rows.filter(([, text]) => text !== "");
}

export function describeWrapped(output: Output, wrapped: WrappedPlugin, details: PluginDetails): void {
  const { id, version, digest, capabilities, changedTools } = wrapped;
  section(output, `Wrapped ${id} ${version}`, [
    ["Capabilities", capabilities.join(", ")],
    ["Digest", digest],
    ...serverRows(details.manifest),
  ]);
  describeToolChanges(output, changedTools);
  for (const line of wrapped.effects) output.line(line);
  describeConfidential(output, details);
  output.line("Serve it to an MCP client with: glovebox mcp");
}

export function describeEnabled(output: Output, enabled: EnabledPlugin, details: PluginDetails): void {
  const { id, version } = enabled;
  describeChange(output, `Enabled ${id} ${version}.`, enabled);
  const commands = details.requests.flatMap(({ kind, name, isMet }) => {
    if (isMet) return [];
    if (kind === "permission") return [`plugins grant ${id} ${name}`];
    if (kind === "secret") return [`secrets set ${id} ${name}`];
    return [kind === "resource" ? `plugins supply ${id} ${name} FILE` : `plugins trust ${id}`];
  });
  section(
    output,
    "It asks for more than it has. If you agree",
    commands.map((command) => [`glovebox ${command}`]),
  );
}

export function describeAuthority(output: Output, authority: PluginAuthority): void {
  const { id, version, grants, secrets, resources, trusted, unjailed } = authority;
  const rows = [
    ...grants.map((grant) => [grant.permission, describeReach(grant)]),
    ...secrets.filter(({ isSet }) => isSet).map(({ name, hosts }) => ["secret", `${name}, for ${hosts.join(", ")}`]),
    ...resources.filter(({ isSupplied }) => isSupplied).map(({ name }) => ["resource", name]),
    ...(authority.python ? [["python", authority.python]] : []),
    ...(trusted ? [[styled("yellow", "trust"), "it sees private data"]] : []),
    ...(unjailed ? [[styled("red", "unjailed"), "it may run with no jail, as your account"]] : []),
  ];
  section(output, `Granted to ${id} ${version}`, rows.length > 0 ? rows : [["nothing"]]);
  describeConfidential(output, authority);
}

function describeConfidential(output: Output, { confidential }: PluginAuthority): void {
  if (!confidential) return;
  const others = confidential.shareWith.join(", ");
  output.line(`It is confidential: no other plugin${others && ` but ${others}`} can carry its data out of a session.`);
}

function tallyRow({ permission, target, count, lastAt }: PermissionTally): Text[] {
  return [permission, target ?? "-", `${count}×`, new Date(lastAt).toISOString()];
}

export function describeDetails(output: Output, details: PluginDetails, ways?: Ways): void {
  const { id, version, latencyMs, errors, problem, previousVersion, pending } = details;
  const latency = Object.entries(latencyMs ?? {}).map(([name, ms]) => `${name} ${milliseconds(ms)}`);
  section(output, `${id} ${version}`, [
    ["Status", statusOf(details)],
    ...(problem ? [["Problem", problem]] : []),
    ...(details.manifest.deprecated ? [["Deprecated", details.manifest.deprecated]] : []),
    ...identity(details.manifest, details.digest),
    ...serverRows(details.manifest),
    ["Calls", String(details.calls)],
    ["Failures", errors.map(({ code, count }) => `${count} ${code}`).join(", ") || "0"],
    ["Latency", latency.join(", ") || "-"],
    ["Cost", dollars(details.costUsd)],
    ["Installed", details.versions.map((each) => each.version).join(", ") || "-"],
    ...(previousVersion ? [["Rollback to", previousVersion]] : []),
  ]);
  section(output, "It asks to", requestRows(details.requests));
  describeAuthority(output, details);
  section(output, "Lately used", details.used.map(tallyRow));
  section(output, "Lately refused", details.refusals.map(tallyRow));
  section(
    output,
    "Hosts that it was refused",
    details.refusedHosts.map(({ host, command }) => [host, command]),
  );
  if (!pending?.update) return;
  output.line(`${pending.version} waits to be enabled.`);
  if (pending.failure) section(output, "It failed to load", [[pending.failure]]);
  describeUpdate(output, pending.version, pending.update);
  if (ways) describeWays(output, ways);
}
