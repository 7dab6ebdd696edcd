// Random sequences of the operator's commands: many on the state machine, and a few through a real kernel and store.
import fc from "fast-check";
import { expect, test } from "vitest";
import { effectsOf } from "../../host/registry/effects.ts";
import { absent, decisionsOf, step, versionOf } from "../../host/registry/lifecycle.ts";
import { newVersion, nothingDecided } from "../../host/store/index.ts";
import { read } from "../formats/support.ts";
import { open } from "../support/kernel.ts";
import { BROKEN, FILES, ID, notebook, notesOf } from "./support.ts";

const [WIDER, FAULTY, UNSTARTABLE] = ["1.2.0", "1.3.0", "1.4.0"];
const VERSIONS = ["1.0.0", "1.1.0", WIDER, FAULTY, UNSTARTABLE];
const permission = "network_access";

/** `WIDER` adds a host. `FAULTY` starts, but the operator finds it no good. */
const sourceOf = (version) =>
  notebook(version, {
    permissions: [...FILES, permission],
    network: version === WIDER ? ["a.example", "b.example"] : ["a.example"],
    ...(version === UNSTARTABLE && BROKEN),
  });
const MANIFESTS = new Map(VERSIONS.map((version) => [version, read(sourceOf(version).files["plugin.yaml"])]));

const anyVersion = fc.constantFrom(...VERSIONS);
const named = (name, more = {}) => fc.record({ name: fc.constant(name), ...more });
const sometimes = fc.option(anyVersion, { nil: undefined, freq: 2 });
const update = fc.tuple(anyVersion, fc.boolean()).map(([version, keepAuthority]) => [
  { name: "install", version },
  { name: "enable", keepAuthority },
]);
const single = fc.oneof(
  { weight: 2, arbitrary: named("install", { version: anyVersion }) },
  { weight: 4, arbitrary: named("enable", { version: sometimes, keepAuthority: fc.boolean() }) },
  { weight: 5, arbitrary: named("rollback") },
  { weight: 6, arbitrary: named("write") },
  { weight: 4, arbitrary: named("grant", { version: sometimes }) },
  { weight: 2, arbitrary: named("disable") },
  { weight: 2, arbitrary: named("discard") },
  { weight: 1, arbitrary: named("remove") },
);
const sequences = (minLength, maxLength) =>
  fc
    .array(fc.oneof({ weight: 1, arbitrary: update }, { weight: 2, arbitrary: single }), {
      minLength,
      maxLength,
      size: "max",
    })
    .map((each) => each.flat());

/** The machine alone, with a map for its stores. Each grant is known by the user that it names. */
function machine() {
  let state = absent(ID);
  const stores = new Map();
  const serving = () => versionOf(state, state.serving);
  return {
    run({ name, version, keepAuthority }) {
      const draft = name === "install" && {
        ...newVersion(MANIFESTS.get(version), version, { sha256: version, size: 1 }),
        ...{ own: nothingDecided(), inherited: nothingDecided() },
      };
      const taken = step(state, { command: name, version: draft || version, keepAuthority });
      if (name === "enable" && taken.subject.version === UNSTARTABLE) throw { code: "LOAD_FAILED" };
      for (const { ownKey } of state.versions) {
        if (!taken.after.versions.some((each) => each.ownKey === ownKey)) stores.delete(ownKey);
      }
      state = taken.after;
      return effectsOf(taken);
    },
    grant: (version, userId) => versionOf(state, version).own.grants.push({ permission, userId }),
    write: (note) => stores.set(serving().storeKey, [...(stores.get(serving().storeKey) ?? []), note]),
    look: () => ({
      versions: state.versions.map(({ version }) => version),
      serving: state.enabled ? state.serving : null,
      users: state.enabled ? decisionsOf(serving()).grants.map(({ userId }) => userId) : [],
      notes: (state.enabled && stores.get(serving().storeKey)) || [],
    }),
  };
}

/** `safeMode: false` lets every version keep notes, whatever it was granted. */
async function realKernel() {
  const kernel = await open({ safeMode: false });
  const { plugins, inspect } = kernel;
  return {
    kernel,
    async run({ name, ...options }) {
      if (name === "install") return (await plugins.install(sourceOf(options.version))).effects;
      const planned = await inspect.plan(ID, { command: name, ...options });
      const { effects } = await plugins[name](ID, options);
      expect(effects).toEqual(planned.effects);
      return effects;
    },
    grant: (version, userId) => plugins.grant(ID, permission, undefined, { version, userId }),
    write: (note) => kernel.call("notes.write", { note }),
    async look() {
      const shown = (await plugins.list()).some(({ id }) => id === ID) ? await plugins.show(ID) : { versions: [] };
      return {
        versions: shown.versions.map(({ version }) => version),
        serving: shown.isEnabled ? shown.version : null,
        users: shown.isEnabled ? shown.grants.flatMap(({ userId }) => userId ?? []) : [],
        notes: shown.isEnabled ? await notesOf(kernel) : [],
      };
    },
  };
}

const sorted = (items) => [...new Set(items)].sort();

/** Keeps the operator's own notes of what docs/operators.md promises, and holds the system to them after each command. */
class Operator {
  /** By version: the grants made for it and those passed to it, whose notes it uses, and the notes that are its own. */
  known = new Map();
  /** The versions that served, up to the one that serves. */
  trail = [];
  lastGood = undefined;
  /** Installed by the last command, and so what `enable` must load. */
  justInstalled = undefined;
  count = 0;
  seen = { versions: [], serving: null, users: [], notes: [] };

  constructor(system, met) {
    this.system = system;
    this.met = met;
  }

  async do(command) {
    const { name } = command;
    const current = this.known.get(this.seen.serving);
    const effects = name === "write" || name === "grant" ? [] : await this.try(command);
    if (name === "write" && current) {
      const note = `${this.seen.serving}-${this.count++}`;
      await this.system.write(note);
      current.uses.notes.push(note);
    }
    const grantee = command.version ?? this.seen.serving;
    if (name === "grant" && this.known.has(grantee)) {
      const user = `u${this.count++}`;
      await this.system.grant(grantee, user);
      this.known.get(grantee).own.push(user);
    }
    const wanted = command.version ?? this.justInstalled;
    this.justInstalled = name === "install" ? command.version : undefined;
    const mustWork =
      name === "install" ||
      (name === "rollback" && this.trail.length > 1) ||
      (name === "enable" && this.known.has(wanted) && ![UNSTARTABLE, this.trail.at(-1)].includes(wanted));
    if (mustWork) expect(effects, `${name} is not refused`).toBeDefined();
    const before = this.seen;
    this.seen = await this.system.look();
    if (!effects) return expect(this.seen, "a refused command changes nothing").toEqual(before);

    const told = effects.join("\n");
    this.followVersions(told);
    if (name === "enable" || name === "rollback") this.followSwitch(command, told);
    const { serving, users, notes } = this.seen;
    if (name === "enable" && wanted) expect(serving).toBe(wanted);
    if (name === "disable") expect(serving).toBeNull();
    if (serving === null) return;
    const { own, passed, uses } = this.known.get(serving);
    expect([serving, sorted(users), sorted(notes)]).toEqual([
      this.trail.at(-1),
      sorted([...own, ...passed]),
      sorted(uses.notes),
    ]);
    if (serving !== FAULTY) this.lastGood = serving;
  }

  async try(command) {
    try {
      return await this.system.run(command);
    } catch (error) {
      if (!["NOT_FOUND", "CONFLICT", "LOAD_FAILED"].includes(error.code)) throw error;
    }
  }

  followVersions(told) {
    for (const [version, { notes }] of this.known) {
      if (this.seen.versions.includes(version)) continue;
      expect(told.match(/This erases .*/)?.[0], "nothing is erased without a word").toContain(version);
      if (notes.length > 0) expect(told).toContain("stored data");
      this.known.delete(version);
    }
    for (const version of this.seen.versions) {
      if (!this.known.has(version)) this.known.set(version, { own: [], passed: [], notes: [] });
    }
    if (this.known.size === 0) Object.assign(this, { trail: [], lastGood: undefined });
  }

  followSwitch({ name, keepAuthority }, told) {
    const { serving, users, notes } = this.seen;
    const left = this.trail.at(-1);
    const [old, next] = [this.known.get(left), this.known.get(serving)];
    if (name === "rollback") this.trail.pop();
    else if (left !== serving) {
      const keeps = keepAuthority && old;
      if (!keeps && next.passed.length > 0) this.met.add("a version loses what it inherited");
      next.passed = keeps && serving !== WIDER ? [...old.own, ...old.passed] : [];
      next.uses = keeps ? old.uses : next;
      this.trail = [...this.trail.filter((each) => each !== serving), serving];
      if (next.uses !== next && next.notes.length > 0) {
        expect(told).toContain("set aside");
        this.met.add("data is set aside");
      }
    }
    const toldUsers = [...told.matchAll(/^It has the grant .* for the user (\w+)/gm)].map(([, user]) => user);
    expect(sorted(users), "it has the grants that the operator was told of").toEqual(sorted(toldUsers));
    const toldData = told.match(/^It uses the data that .*/m)?.[0] ?? "";
    for (const note of notes) expect(toldData, "the operator was told whose data it has").toContain(note.split("-")[0]);
  }

  /** By rollbacks if it is on the trail, which gives it all that it had, and else by its name. */
  async returnToLastGood() {
    const version = this.lastGood;
    if (!version) return;
    while (this.trail.slice(0, -1).includes(version)) {
      const { length } = this.trail;
      await this.do({ name: "rollback" });
      expect(this.trail).toHaveLength(length - 1);
    }
    await this.do({ name: "enable", version });
    expect(this.seen.serving).toBe(version);
  }

  async readEveryNote() {
    for (const [version, { notes }] of this.known) {
      if (notes.length === 0) continue;
      const isSetAside = this.trail.at(-1) === version && this.known.get(version).uses.notes !== notes;
      if (isSetAside) await this.do({ name: "rollback" });
      await this.do({ name: "enable", version });
      expect(sorted(this.seen.notes)).toEqual(sorted(notes));
    }
  }
}

async function check(system, commands, met) {
  const operator = new Operator(system, met);
  for (const command of commands) await operator.do(command);
  await operator.returnToLastGood();
  await operator.readEveryNote();
}

const HARD = new Set(["a version loses what it inherited", "data is set aside"]);

test("after any sequence, code has only what the operator was told, nothing is lost unsaid, and a way leads back", async () => {
  const met = new Set();
  const property = fc.asyncProperty(sequences(1, 40), (commands) => check(machine(), commands, met));
  await fc.assert(property, { seed: 18, numRuns: 1_000 });
  expect(met).toEqual(HARD);
});

test("the same holds through a real kernel and store", async () => {
  // Starting code is slow, so it takes only sequences that reach both hard cases on the machine.
  const chosen = [];
  for (const commands of fc.sample(sequences(20, 20), { seed: 18, numRuns: 2_000, unbiased: true })) {
    const met = new Set();
    await check(machine(), commands, met);
    if (met.size === HARD.size && chosen.push(commands) === 3) break;
  }
  expect(chosen).toHaveLength(3);
  for (const commands of chosen) {
    const system = await realKernel();
    await check(system, commands, new Set());
    expect(await system.kernel.verify()).toEqual({ ok: true, problems: [] });
  }
}, 240_000);
