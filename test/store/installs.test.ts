import { expect, test } from "vitest";
import { newVersion } from "../../host/store/index.ts";
import { filesIn, open, write } from "./support.ts";

const id = "acme.knn";
async function install(store, version) {
  const content = await store.content.stage(`package ${version}`);
  const stored = newVersion({ id, version }, `digest ${version}`, content);
  write(store, () => {
    store.installs.keepPackage(id, content);
    store.installs.save(
      { id, enabled: false, serving: null, pending: version, history: [] },
      stored,
      "plugin.installed",
      {},
    );
  });
  return stored;
}

test("only an enabled plugin's version serves, and dropping a version frees only its own package", async () => {
  const store = await open();
  const { installs } = store;
  const [one, two] = [await install(store, "1.0.0"), await install(store, "2.0.0")];
  expect([installs.serving(), installs.versions(id)]).toEqual([[], [one, two]]);
  const enabled = { id, enabled: true, serving: "2.0.0", pending: null, history: ["1.0.0"] };
  write(store, () => installs.save(enabled, undefined, "plugin.enabled", {}));
  expect([installs.list(), installs.serving()]).toEqual([[enabled], [two]]);
  write(store, () => installs.save({ ...enabled, enabled: false }, undefined, "plugin.disabled", {}));
  expect(installs.serving()).toEqual([]);
  await store.write(() => installs.drop(one));
  expect([installs.versions(id), filesIn(store, "content")]).toEqual([[two], [two.package.sha256]]);
});

test("new code starts with no decision and no stores, and removal ends them all", async () => {
  const store = await open();
  const { decisions, installs } = store;
  const [one, two] = [await install(store, "1.0.0"), await install(store, "2.0.0")];
  const nothing = decisions.get(one);
  write(store, () => decisions.grant(one, { permission: "network_access", targets: ["a.example"] }));
  write(store, () => decisions.setTrusted(one, true));
  write(store, () => decisions.setUnjailed(one, true));
  write(store, () => decisions.setSecret(one, "token", "CANARY"));
  await store.content
    .stage("old weights")
    .then((content) => write(store, () => decisions.setResource(one, "model", content)));
  await store.content
    .stage("weights")
    .then((content) => write(store, () => decisions.setResource(one, "model", content)));
  expect(decisions.get(one)).toMatchObject({ trusted: true, unjailed: true, secrets: new Map([["token", "CANARY"]]) });
  expect(String(await store.content.read(decisions.get(one).resources.get("model")))).toBe("weights");
  expect(decisions.get(two)).toEqual(nothing);
  expect(two.storeKey).not.toBe(one.storeKey);
  write(store, () => decisions.setSecret(two, "token", "its own"));
  write(store, () => decisions.setInherited(two, decisions.get(one)));
  expect(decisions.get(two)).toEqual({ ...decisions.get(one), secrets: new Map([["token", "its own"]]) });
  write(store, () => decisions.setInherited(two, nothing));
  expect(decisions.get(two)).toEqual({ ...nothing, secrets: new Map([["token", "its own"]]) });

  write(store, () => decisions.clear(id));
  await store.write(() => installs.remove(id));
  expect(filesIn(store, "content")).toEqual([]);
  expect(decisions.get(one)).toEqual(nothing);
  expect((await install(store, "1.0.0")).storeKey).not.toBe(one.storeKey);
  const events = store.events.list({ pluginId: id }).items;
  expect(events).toHaveLength(store.revision.current() - store.revocations.latest());
  expect(JSON.stringify(events)).not.toContain("CANARY");
});

test("each grant keeps its own scope, and can be revoked alone", async () => {
  const store = await open();
  const { decisions } = store;
  const pin = { id, digest: "d1" };
  const grants = ["ann", "bob"].map((userId) => ({
    permission: "network_access",
    targets: [`${userId}.example`],
    userId,
  }));
  for (const grant of [...grants, grants[1], { permission: "file_read" }])
    write(store, () => decisions.grant(pin, grant));
  expect(write(store, () => decisions.revoke(pin, "network_access", { userId: "ann" }))).toBe(1);
  expect(decisions.get(pin).grants).toEqual([grants[1], { permission: "file_read" }]);
  expect(write(store, () => decisions.revoke(pin, "network_access"))).toBe(1);
  expect(decisions.get(pin).grants).toEqual([{ permission: "file_read" }]);
});
