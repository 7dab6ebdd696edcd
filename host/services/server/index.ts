// The runtime `mcp`: an existing server, run as it is in a jail, with the kernel as its only client.
import { type ErrorInfo, errorInfo, GloveboxError } from "../../../src/errors.ts";
import type { WrappedServer } from "../../../src/formats/manifest.ts";
import {
  changedTools,
  freeVersion,
  pinnedText,
  type ToolDefinition,
  toolsOf,
  withTools,
} from "../../../src/formats/server.ts";
import { listOf } from "../../../src/formats/wording.ts";
import { requireUnmarked } from "../../authority/guard.ts";
import { Confined } from "../../jail/index.ts";
import { newVersion } from "../../store/index.ts";
import type { ProcessPlan } from "../../supervisor/index.ts";
import type { CallContext } from "../context.ts";
import { withRoute } from "../network/route.ts";
import { Home } from "./home.ts";
import { type Folders, foldersOf, serverJail, watchClosed } from "./jail.ts";
import { ServerWire } from "./wire.ts";

export { adapt } from "./result.ts";

export async function plan(call: CallContext): Promise<ProcessPlan> {
  const { environment, plugin, scope } = call;
  const { store, limits, walls } = environment;
  const { manifest } = plugin;
  const { jail, jailProblem } = walls();
  if (!jail) throw new GloveboxError("JAIL_MISSING", `A wrapped server runs only in the jail. ${jailProblem}`);
  // A server that is lent to a tenant has the operator's grants, and the tenant's marks. Both counts only grow.
  const changes = () => store.root.revision.current() + (store.tenant ? store.revision.current() : 0);
  let revision = changes();
  const stop = stopOf(call);
  if (stop) throw new GloveboxError("UNAVAILABLE", `${manifest.id}: ${stop}`);

  const folders = foldersOf(call);
  const home = await Home.open(call);
  const [[spec, closed]] = await Promise.all([serverJail(call, folders, home), home.requireRoom()]);
  const hasNewlyClosed = watchClosed(call, folders, closed);
  const review = (tools: ToolDefinition[]) => requireUnchanged(call, tools);
  let excess: ErrorInfo | undefined;
  let isDeclassified = false;
  return {
    failure: () => excess,
    isForgotten: () => isDeclassified,
    launch(live) {
      home.enter();
      return new Confined(jail, withRoute(spec, call, live), { onStdio: true, afterExit: () => home.leave() });
    },
    wire(confined: Confined, listener) {
      home.watch(confined).catch((error) => {
        excess = errorInfo(error);
        listener.kill("it stored too much");
      });
      return new ServerWire(confined, listener, { manifest, limits, scope, roots: folders.readable, review });
    },
    staleness(isIdle) {
      try {
        if (home.isErased) return "its home was erased";
        const latest = changes();
        if (hasNewlyClosed(latest !== revision)) return "a file in its folders was closed";
        if (latest === revision) return undefined;
        if (stopOf(call)) return "it changed a tool's definition";
        const now = foldersOf(call);
        if (now.mark && !folders.mark)
          return `it may no longer write, after a call to the confidential plugin ${now.mark.pluginId}`;
        if (exceeds(folders, now)) return "a folder of its was revoked";
        // What only gives it more can wait for the calls in flight.
        if (folders.mark && !now.mark) {
          // A mark on a user is lifted once the model has begun a new conversation.
          isDeclassified = isIdle && !folders.mark.sessionId && store.marks.on(scope).length === 0;
          return isIdle ? "its scope was declassified" : undefined;
        }
        if (exceeds(now, folders)) return isIdle ? "it was granted another folder" : undefined;
        revision = latest;
        return undefined;
      } catch {
        return "its grants could not be read";
      }
    },
  };
}

function exceeds(some: Folders, others: Folders): boolean {
  return (["readable", "writable"] as const).some((how) => some[how].some((folder) => !others[how].includes(folder)));
}

/** Why this version may not run. The operator ends that by enabling a version, which is what a trial is for. */
function stopOf({ environment: { store }, plugin: { manifest, authority } }: CallContext): string | undefined {
  if (authority.given.isOnTrial) return undefined;
  return store.root.installs.findVersion(manifest.id, manifest.version)?.failure;
}

/** A change stops the server for everyone, and waits as an update, so that the operator can read it and agree. */
async function requireUnchanged({ environment, plugin, scope }: CallContext, tools: ToolDefinition[]): Promise<void> {
  const store = environment.store.root;
  const { manifest, authority } = plugin;
  const changed = [...new Set(changedTools(toolsOf(manifest), tools).map(({ tool }) => tool))];
  if (changed.length === 0 || authority.given.isOnTrial) return;
  // A definition that is stored as an update would carry its text out of a marked scope. So only this process ends.
  requireUnmarked(authority, scope, `change the definition of ${listOf(changed)}`);
  const { id } = manifest;
  const stop =
    `It changed the definition of ${listOf(changed)}, and is stopped\n` +
    `Read the difference with: glovebox plugins show ${id}`;
  await store.content.withStaged(Buffer.from(pinnedText(manifest.server as WrappedServer, tools)), (staged) =>
    store.write(() => {
      const install = store.installs.find(id);
      // One update waits at a time, however many processes report one.
      if (install?.serving !== manifest.version || store.installs.version(id, manifest.version).failure) return;
      const known = store.installs.versions(id);
      const version = freeVersion(manifest.version, staged.sha256, known);
      const draft = newVersion(withTools({ ...manifest, version }, tools), staged.sha256, staged);
      const update = { ...(known.find((each) => each.version === version) ?? draft), manifest: draft.manifest };
      store.installs.noteFailure(id, manifest.version, stop);
      store.installs.keepPackage(id, staged);
      store.installs.save({ ...install, pending: version }, update, "plugin.changed", {
        version,
        digest: update.digest,
      });
    }),
  );
  throw new Error(stop);
}
