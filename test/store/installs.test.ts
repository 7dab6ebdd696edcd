import { expect, test } from "vitest";
import { code, filesIn, open, write } from "./support.ts";

const id = "acme.knn";
const install = async (store, version, digest = `digest ${version}`) =>
  await store.content
    .stage(digest)
    .then((content) =>
      write(store, () => store.installs.add({ id, version, digest, package: content, manifest: { id } })),
    );

test("a new version waits while the old one serves, and can be rolled back", async () => {
  const store = await open();
  const one = await install(store, "1.0.0");
  expect(store.installs.serving()).toEqual([]);
  write(store, () => store.installs.serve(id, "1.0.0"));
  const two = await install(store, "2.0.0");
  expect(store.installs.list()).toEqual([{ id, enabled: true, serving: "1.0.0", pending: "2.0.0", previous: null }]);
  expect(write(store, () => store.installs.serve(id, "2.0.0"))).toMatchObject({
    serving: "2.0.0",
    pending: null,
    previous: "1.0.0",
  });
  expect(store.installs.serving()).toEqual([two]);
  expect(write(store, () => store.installs.serve(id, "1.0.0"))).toMatchObject({ serving: "1.0.0", previous: "2.0.0" });
  expect(await install(store, "1.0.0")).toEqual(one);
  await expect(install(store, "1.0.0", "other")).rejects.toMatchObject(code("CONFLICT"));
  write(store, () => store.installs.disable(id));
  expect(store.installs.serving()).toEqual([]);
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
  write(store, () => installs.passStores(id, "1.0.0", "2.0.0"));
  expect(installs.version(id, "2.0.0").storeKey).toBe(one.storeKey);

  write(store, () => installs.remove(id));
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
