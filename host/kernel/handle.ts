import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import type { PermissionType } from "../../src/metadata/enums.ts";
import type { CallResult } from "../../src/values/result.ts";
import { requireOperator } from "../authority/tenancy.ts";
import { pluginEvent } from "../calls/hooks.ts";
import type { CallOptions } from "../calls/options.ts";
import type { PackageSource } from "../packages/index.ts";
import type { LoadOptions } from "../registry/entries.ts";
import { routeOf } from "../registry/names.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Core } from "./core.ts";

/** A dynamically loaded plugin. It claims no names, so it is called only through this. */
export interface PluginHandle {
  readonly manifest: Manifest;
  readonly digest: string;
  call(capability: string, inputs?: Record<string, unknown>, options?: CallOptions): Promise<CallResult>;
  /** Lets calls in flight finish, then ends its processes. */
  unload(): Promise<void>;
}

const STORELESS: PermissionType[] = ["network_access", "user_data_access", "llm_call", "plugin_call"];

/** @internal */
export async function loadHandle(core: Core, source: PackageSource, options: LoadOptions): Promise<PluginHandle> {
  const { registry, calls, hooks, services, store } = core;
  requireOperator(store, "load code without installing it");
  const plugin = await registry.opener.loaded(source, options);
  const { producer } = await plugin.prepare();
  const { storeKey, manifest } = plugin.spec;
  const isPassing = options.storeKey === undefined && manifest.permissions.some((each) => !STORELESS.includes(each));
  if (isPassing) await store.write(() => store.passingStores.add(storeKey));
  const catalogue: Catalogue = {
    plugin: (id) => registry.plugin(id),
    callees: registry,
    resolve(name) {
      if (plugin.isClosing) throw new GloveboxError("UNAVAILABLE", `${producer.plugin} has been unloaded.`);
      return routeOf(plugin, name);
    },
  };
  // A kernel that closes erases the stores itself.
  const unlessClosing = (error: unknown) => {
    if (!core.isClosing) throw error;
  };
  const event = pluginEvent(plugin);
  void hooks.emit("plugin.registered", event);
  return {
    // A copy, since the kernel's own is what every check reads.
    manifest: structuredClone(plugin.manifest),
    digest: producer.digest,
    call: (capability, inputs, callOptions = {}) => calls.call(catalogue, capability, inputs, callOptions),
    async unload() {
      if (!plugin.isClosing) void hooks.emit("plugin.unregistered", event);
      await plugin.close();
      if (isPassing) await services.erasePassing([storeKey]).catch(unlessClosing);
    },
  };
}
