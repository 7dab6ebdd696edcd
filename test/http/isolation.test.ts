// Each tenant has a model of what it alone has done. Any effect of the other's would make an answer differ from it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { snakeCase } from "../../src/formats/snake-case.ts";
import { FILES, ID, notebook } from "../tenants/support.ts";
import { serving, zip } from "./support.ts";

const TENANTS = ["north", "south"];
const DECLARED = {
  permissions: [...FILES, "network_access"],
  network: ["example.com"],
  secrets: { KEY: { hosts: ["example.com"] } },
};

/** The same requests by both ways. Each gives its JSON, with `error` if it failed. */
function waysOf(tenant, ask) {
  const library = (work) => work.then(snakeCase, ({ code, message }) => ({ error: { code, message } }));
  const http = async (line, body) => {
    const { json, text } = await ask(line.replace("~", `/v1/plugins/${ID}`), body);
    return json ?? text;
  };
  return {
    library: {
      install: (bytes) => library(tenant.plugins.install(bytes)),
      change: (verb) => library(tenant.plugins[verb](ID)),
      decide: (verb, permission) => library(tenant.plugins[verb](ID, permission)),
      secret: (value) => library(value ? tenant.secrets.set(ID, "KEY", value) : tenant.secrets.remove(ID, "KEY")),
      call: (name, inputs, userId) => library(tenant.call(name, inputs, { userId })),
      put: (content, userId) => library(tenant.artifacts.put({ name: "a", content }, { userId })),
      read: (id, userId) =>
        library(tenant.artifacts.read(id, { userId }).then((bytes) => Buffer.from(bytes).toString())),
      tools: async () => tenant.tools("mcp"),
      usage: () => library(tenant.usage()),
      logs: () => library(tenant.logs()),
    },
    http: {
      install: (bytes) => http("POST /v1/plugins", bytes),
      change: (verb) => http({ show: "GET ~", remove: "DELETE ~" }[verb] ?? `POST ~/${verb}`),
      decide: (verb, permission) => http(`POST ~/${verb}`, { permission }),
      secret: (value) => (value ? http("PUT ~/secrets/KEY", { value }) : http("DELETE ~/secrets/KEY")),
      call: (name, inputs, user_id) => http(`POST /v1/calls/${name}`, { inputs, user_id }),
      put: (content, userId) => http(`POST /v1/artifacts?name=a&user_id=${userId}`, content),
      read: (id, userId) => http(`GET /v1/artifacts/${id}?user_id=${userId}`),
      tools: () => http("GET /v1/tools"),
      usage: () => http("GET /v1/usage"),
      logs: () => http("GET /v1/logs"),
    },
  };
}

const noPlugin = () => ({
  isInstalled: false,
  isEnabled: false,
  canWrite: false,
  hasSecret: false,
  notes: { u1: [], u2: [] },
});
const expectDone = (answer, isDone) => expect(answer.error === undefined, JSON.stringify(answer)).toBe(isDone);

/** Each does one thing as the tenant `own`, and checks the answer against that tenant's model. */
const ACTS = {
  async install(own, way) {
    expectDone(await way.install(own.zip), true);
    expectDone(await way.change("enable"), true);
    for (const permission of FILES) expectDone(await way.decide("grant", permission), true);
    Object.assign(own, { isInstalled: true, isEnabled: true, canWrite: true });
  },
  async toggle(own, way) {
    expectDone(await way.change(own.isEnabled ? "disable" : "enable"), own.isInstalled);
    own.isEnabled = own.isInstalled && !own.isEnabled;
  },
  async remove(own, way) {
    expectDone(await way.change("remove"), own.isInstalled);
    Object.assign(own, noPlugin());
  },
  async decide(own, way) {
    expectDone(await way.decide(own.canWrite ? "revoke" : "grant", "file_write"), own.isInstalled);
    own.canWrite = own.isInstalled && !own.canWrite;
  },
  async secret(own, way) {
    expectDone(await way.secret(own.hasSecret ? undefined : `secret-of-${own.id}`), own.isInstalled);
    own.hasSecret = own.isInstalled && !own.hasSecret;
  },
  async write(own, way, user, n) {
    const note = `${own.id}-${n}`;
    expectDone(await way.call("notes.write", { note }, user), own.isEnabled && own.canWrite);
    if (own.isEnabled) own.calls++;
    if (own.isEnabled && own.canWrite) own.notes[user].push(note);
  },
  async put(own, way, user, n) {
    // Both tenants store the same few contents.
    own.artifacts.push({ id: (await way.put(`text ${n % 2}`, user)).id, user, text: `text ${n % 2}` });
  },
  async forget(own, _, user) {
    await own.tenant.forget({ userId: user });
    own.notes[user] = [];
    for (const artifact of own.artifacts) if (artifact.user === user) artifact.text = undefined;
  },
};

async function expectModel(own, way, user, everyArtifact) {
  const shown = await way.change("show");
  expectDone(shown, own.isInstalled);
  if (own.isInstalled) {
    const canWrite = shown.grants.some(({ permission }) => permission === "file_write");
    expect([shown.is_enabled, canWrite, shown.secrets[0].is_set]).toEqual([own.isEnabled, own.canWrite, own.hasSecret]);
    expect(shown.manifest.author).toBe(own.id);
  }
  expect((await way.tools()).length > 0).toBe(own.isEnabled);
  const [who, listed] = [await way.call("notes.who", {}, user), await way.call("notes.list", {}, user)];
  expect(who.observations.mark).toBe(own.isEnabled ? own.id : undefined);
  expect(listed.observations.notes).toEqual(own.isEnabled ? own.notes[user].toSorted() : undefined);
  if (own.isEnabled) own.calls += 2;
  expect((await way.usage()).calls).toBe(own.calls);
  const { items } = await way.logs();
  own.hasLogged ||= JSON.stringify(items).includes(own.id);
  expect(JSON.stringify([shown, who, listed, items])).not.toContain(TENANTS.find((id) => id !== own.id));
  for (const artifact of everyArtifact) {
    const text = own.artifacts.includes(artifact) && artifact.user === user ? artifact.text : undefined;
    const read = await way.read(artifact.id, user);
    expect(read.error?.code ?? read).toBe(text ?? "ARTIFACT_NOT_FOUND");
  }
}

test("two tenants with the same plugin id, version and users never see or change anything of the other's", async () => {
  const { kernel, as } = await serving();
  const models = [];
  for (const id of TENANTS) {
    await kernel.tenants.set(id, { mayGrant: FILES });
    const tenant = kernel.tenant(id);
    const ways = waysOf(tenant, await as({ role: "admin", tenantId: id }));
    const bytes = await zip(
      notebook(id, { ...DECLARED, author: id, methods: `start() { console.log("${id}"); }` }).files,
    );
    models.push({ id, tenant, ways, zip: bytes, artifacts: [], calls: 0, ...noPlugin() });
  }
  const step = fc.record({
    act: fc.constantFrom(...Object.keys(ACTS), "install", "install", "write", "write", "write"),
    tenant: fc.constantFrom(0, 1),
    ways: fc.shuffledSubarray(["library", "http"], { minLength: 2 }),
    user: fc.constantFrom("u1", "u2"),
  });
  const steps = fc.sample(step, { seed: Number(process.env.SEED ?? 23), numRuns: 100, unbiased: true });
  let sideBySide = 0;
  for (const [n, { act, tenant, ways, user }] of steps.entries()) {
    await ACTS[act](models[tenant], models[tenant].ways[ways[0]], user, n);
    const everyArtifact = models.flatMap(({ artifacts }) => artifacts);
    await Promise.all(models.map((own) => expectModel(own, own.ways[ways[1]], user, everyArtifact)));
    if (models.every((own) => own.isEnabled && own.notes[user].length > 0)) sideBySide++;
  }
  // There was something to leak.
  expect(sideBySide).toBeGreaterThan(0);
  expect(models.every(({ artifacts, hasLogged }) => artifacts.length > 0 && hasLogged)).toBe(true);
}, 120_000);
