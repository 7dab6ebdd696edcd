import { describe, expect, onTestFinished, vi } from "vitest";
import { readGrant } from "../../host/authority/grants.ts";
import { Store } from "../../host/store/index.ts";
import { IdleWatch } from "../../host/supervisor/idle.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { childCommand, start } from "../store/support.ts";
import { folder, writeFiles } from "./files.ts";
import { EVERY_RUNTIME, jailTest, testIn } from "./jail.ts";
import { codeFor, EVALUATOR, indent, open, plugin, pluginFiles } from "./kernel.ts";

/** Those that run JavaScript. */
export const RUNTIMES = ["isolate", "worker"];

export { testIn };

const ID = "acme.subject";
const ADA = { userId: "ada", sessionId: "s1" };

/**
 * The tests that every permission must pass, in every runtime. `arrange` runs once for each test, and gives:
 * - `body`: the body of an async function of `ctx` that uses the permission once and returns a value;
 * - `python`: the same in Python;
 * - `gives`: that value;
 * - `manifest`: the fields that go with the permission, such as `network`;
 * - `targets`: what the grant must name, if anything;
 * - `kernel`: more options for `Kernel.open()`;
 * - `plugins`: other plugins that it needs;
 * - `uses()`: how many uses have had their effect so far, where the test can see that.
 * With `jail`, the service itself needs the jail.
 */
export function permissionMatrix(permission, arrange, { jail = false } = {}) {
  describe.each(EVERY_RUNTIME)(`${permission} in the %s runtime`, (runtime) => {
    const claim = (name, body) =>
      (jail ? jailTest : testIn(runtime))(name, async () => body(new Subject(permission, runtime, await arrange())));

    claim("works when granted, until it is revoked, and the event log has both", async (subject) => {
      await subject.open();
      await subject.grant();
      await subject.expectWorks();
      await subject.revoke();
      await subject.expectRefused();
      for (const type of ["permission.used", "permission.refused"]) {
        const { items } = await subject.kernel.inspect.events({ type, pluginId: ID, userId: "ada" });
        expect(items.map(({ data }) => data.permission)).toContain(permission);
      }
    });

    claim("is refused when undeclared, even with safeMode off", async (subject) => {
      const kernel = await open({ ...subject.given.kernel, safeMode: false });
      const bare = await kernel.plugins.load({ files: subject.files({}) });
      expect((await bare.call("use", {}, ADA)).error).toMatchObject({
        code: "PERMISSION_DENIED",
        message: expect.stringContaining(`does not declare ${permission}`),
      });
      expect(subject.given.uses?.() ?? 0).toBe(0);
    });

    claim("is refused when declared but not granted, naming the command", async (subject) => {
      await subject.open();
      expect(await subject.expectRefused()).toContain(`glovebox plugins grant ${ID} ${permission}`);
    });

    claim("is refused in mid-call once another process revokes it", async (subject) => {
      if (permission === "file_write" && runtime === "python") {
        // The next sweep would end this process for its mounted workspace. The guard must refuse it before then too.
        const sweep = vi.spyOn(IdleWatch.prototype, "check").mockImplementation(() => {});
        onTestFinished(() => sweep.mockRestore());
      }
      await subject.open();
      await subject.grant();
      const midway = resolvers();
      const calling = subject.kernel.call("twice", {}, { ...ADA, onProgress: midway.resolve });
      await Promise.race([midway.promise, calling.then((early) => expect.fail(JSON.stringify(early)))]);
      await subject.revoke();
      await subject.kernel.artifacts.put({ name: "go", content: "go" }, ADA);
      expect((await calling).observations).toEqual({ first: subject.given.gives, second: "PERMISSION_DENIED" });
      expect(subject.given.uses?.() ?? 1).toBe(1);
    });

    claim("is refused when granted to another user or session", async (subject) => {
      await subject.open();
      await subject.grant({ userId: "bo" });
      await subject.grant({ userId: "ada", sessionId: "s2" });
      await subject.expectRefused();
      await subject.expectRefused({});
      await subject.expectWorks({ userId: "bo", sessionId: "s1" });
      await subject.expectWorks({ userId: "ada", sessionId: "s2" });
    });

    claim("is refused when granted to an earlier digest", async (subject) => {
      await subject.open();
      await subject.grant();
      await subject.expectWorks();
      await subject.kernel.close();
      const [entry, change] = subject.code(["index.ts", "globalThis.changed = true;"], ["main.py", "changed = True"]);
      writeFiles(subject.path, { [entry]: `${subject.files()[entry]}\n${change}\n` });
      await subject.open();
      await subject.expectRefused();
    });

    claim("is refused in an evaluation", async (subject) => {
      const body = subject.code(
        "try { await use(ctx); } catch (error) { console.log(error.code, error.message); }",
        "try: await use(ctx)\nexcept GloveboxError as error: print(error.code, error)",
      );
      const path = plugin("acme.judge", { judge: body }, { ...EVALUATOR, runtime, top: subject.top });
      const kernel = await open({ ...subject.given.kernel, safeMode: false, plugins: [{ path, trust: true }] });
      const targets = { labels: { name: "labels.csv", content: "1" } };
      await kernel.evaluations.create({ id: "e", evaluator: "judge", targets });
      await kernel.call("judge", { evaluation_id: "e" }, ADA);
      const [{ detail }] = await kernel.inspect.attempts();
      expect(detail).toContain("PERMISSION_DENIED An evaluation has no permissions.");
      expect(subject.given.uses?.() ?? 0).toBe(0);
    });
  });
}

export function resolvers() {
  const made = {};
  made.promise = new Promise((resolve, reject) => Object.assign(made, { resolve, reject }));
  return made;
}

const HANDLERS = {
  use: "return { observations: { value: await use(ctx) } };",
  twice: `const first = await use(ctx);
    ctx.progress(0.5);
    while ((await ctx.artifactGraph()).length === 0) await new Promise((resolve) => setTimeout(resolve, 20));
    return { observations: { first, second: await use(ctx).then(() => "allowed", (error) => error.code) } };`,
};

const PYTHON_HANDLERS = {
  use: 'return {"observations": {"value": await use(ctx)}}',
  twice: `first = await use(ctx)
    ctx.progress(0.5)
    while not await ctx.artifact_graph(): await asyncio.sleep(0.02)
    try: await use(ctx); second = "allowed"
    except GloveboxError as error: second = error.code
    return {"observations": {"first": first, "second": second}}`,
};

/** A plugin that uses one permission, and its kernel. */
class Subject {
  constructor(permission, runtime, given) {
    const code = codeFor(runtime);
    const top = code(
      `async function use(ctx) {\n${given.body}\n}`,
      `\nasync def use(ctx):\n${indent(given.python, 4)}`,
    );
    Object.assign(this, { permission, runtime, given, code, top });
  }

  files(declared = { permissions: [this.permission], ...this.given.manifest }) {
    return pluginFiles(ID, this.code(HANDLERS, PYTHON_HANDLERS), { runtime: this.runtime, top: this.top, ...declared });
  }

  async open() {
    this.path ??= folder(this.files());
    this.kernel = await open({
      ...this.given.kernel,
      dataDir: this.kernel?.dataDir,
      plugins: [this.path, ...(this.given.plugins ?? [])],
    });
  }

  async grant(only = {}) {
    const { digest, manifest } = await this.kernel.plugins.load(this.path);
    this.pin = { id: ID, digest };
    const store = await Store.open(this.kernel.dataDir, DEFAULT_LIMITS);
    const { permission, given } = this;
    await store.write(() =>
      store.decisions.grant(this.pin, readGrant({ permission, targets: given.targets, ...only }, manifest)),
    );
    await store.close();
  }

  async revoke() {
    const args = childCommand("revoke", this.kernel.dataDir, ADA.userId, JSON.stringify([this.pin, this.permission]));
    expect((await start(args).ended).status).toBe(0);
  }

  async expectWorks(who = ADA) {
    const { error, observations } = await this.kernel.call("use", {}, who);
    expect(error).toBeUndefined();
    expect(observations.value).toEqual(this.given.gives);
  }

  async expectRefused(who = ADA) {
    const before = this.given.uses?.();
    const { error } = await this.kernel.call("use", {}, who);
    expect(error?.code).toBe("PERMISSION_DENIED");
    expect(this.given.uses?.()).toBe(before);
    return error.message;
  }
}
