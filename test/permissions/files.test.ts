import { execFileSync } from "node:child_process";
import { existsSync, linkSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { cacheDir } from "../../host/store/layout.ts";
import { MiB } from "../../src/limits.ts";
import { folder } from "../support/files.ts";
import { EVERY_RUNTIME, jailTest } from "../support/jail.ts";
import { codeFor } from "../support/kernel.ts";
import { permissionMatrix, testIn } from "../support/permissions.ts";
import { ADA, BO, challenge, filesUnder, granted, once } from "./storage-support.ts";

const BOTH = ["file_read", "file_write"];
const inFolder = (...targets) => BOTH.map((permission) => ({ permission, targets }));
const DENIED = "PERMISSION_DENIED";

permissionMatrix("file_read", () => {
  const dir = folder({ "a.txt": "hello" });
  const python = `return await ctx.files.read_text("${dir}/a.txt")`;
  return { body: `return ctx.files.readText("${dir}/a.txt");`, python, gives: "hello", targets: [dir] };
});

permissionMatrix("file_write", () => {
  const dir = folder();
  const body = `await ctx.files.write("${dir}/" + Math.random(), "x"); return 1;`;
  const python = `await ctx.files.write("${dir}/" + os.urandom(8).hex(), "x"); return 1`;
  return { body, python, gives: 1, targets: [dir], uses: () => readdirSync(dir).length };
});

describe.each(EVERY_RUNTIME)("files in the %s runtime", (runtime) => {
  const code = codeFor(runtime);
  testIn(runtime)("are written, listed, read and removed", async () => {
    const body = `const { files } = ctx;
      await files.write("a/b/é.txt", "naïve");
      await files.write("a/empty", "");
      await files.write("a/bytes", new Uint8Array([0, 1, 255]).subarray(1));
      const seen = [await files.list("a"), await files.readText("./a/x/../b/é.txt"), [...(await files.read("a/bytes"))]];
      seen.push(await codeOf(files.remove("a")), await codeOf(files.read("a")), await codeOf(files.read("none")));
      await files.remove("a", { recursive: true });
      await files.remove("never/there");
      return [...seen, await files.list()];`;
    const python = `files = ctx.files
      await files.write("a/b/é.txt", "naïve")
      await files.write("a/empty", "")
      await files.write("a/bytes", memoryview(bytes([0, 1, 255]))[1:])
      seen = [await files.list("a"), await files.read_text("./a/x/../b/é.txt"), list(await files.read("a/bytes"))]
      seen += [await code_of(files.remove("a")), await code_of(files.read("a")), await code_of(files.read("none"))]
      await files.remove("a", recursive=True)
      await files.remove("never/there")
      return [*seen, await files.list()]`;
    const listing = [
      { name: "b", kind: "folder", size: 0 },
      { name: "bytes", kind: "file", size: 2 },
      { name: "empty", kind: "file", size: 0 },
    ];
    const expected = [listing, "naïve", [1, 255], "CONFLICT", "INVALID_INPUT", "NOT_FOUND", []];
    expect(await once(BOTH, code(body, python), { runtime })).toEqual(expected);
  });

  testIn(runtime)("are read whole, wherever in a chunk they end", async () => {
    const sizes = [0, 1, MiB, MiB + 1, 2 * MiB, 5 * MiB - 1];
    const body = `const same = [];
      for (const length of [${sizes}]) {
        await ctx.files.write("file", new Uint8Array(length).map((_, at) => at % 251));
        const read = await ctx.files.read("file");
        same.push(read.every((byte, at) => byte === at % 251) && read.length);
      }
      return same;`;
    const python = `same = []
      for length in [${sizes}]:
          content = (bytes(range(251)) * (length // 251 + 1))[:length]
          await ctx.files.write("file", content)
          same.append(await ctx.files.read("file") == content and len(content))
      return same`;
    expect(await once(BOTH, code(body, python), { runtime })).toEqual(sizes);
  });

  testIn(runtime)("of several chunks go through streams", async () => {
    const body = `await ctx.files.write("big", (async function* () {
        for (let n = 0; n < 3; n++) yield new Uint8Array(${MiB}).fill(7);
      })());
      let [size, sum] = [0, 0];
      for await (const chunk of ctx.files.stream("big")) [size, sum] = [size + chunk.length, sum + chunk[9]];
      return [size, sum, (await ctx.files.read("big")).length];`;
    const python = `await ctx.files.write("big", (b"\\7" * ${MiB} for _ in range(3)))
      chunks = [chunk async for chunk in ctx.files.stream("big")]
      return [sum(map(len, chunks)), sum(chunk[9] for chunk in chunks), len(await ctx.files.read("big"))]`;
    const value = await once(BOTH, code(body, python), { runtime });
    expect(value).toEqual([3 * MiB, 3 * 7, 3 * MiB]);
  });
});

test("a workspace belongs to one user and session, and outlasts the call", async () => {
  const { run } = await granted(BOTH, { put: `await ctx.files.write("mine", "x")`, see: "return ctx.files.list()" });
  await run("put");
  expect(await run("see")).toHaveLength(1);
  for (const who of [BO, { ...ADA, sessionId: "s2" }, {}]) expect(await run("see", who)).toEqual([]);
});

test("no path leads out through .., a link, a hard link or a pipe", async () => {
  const top = folder({ "in/ok": "fine", "in-not/secret": "SECRET" });
  const [dir, outside] = [join(top, "in"), join(top, "in-not")];
  symlinkSync(outside, join(dir, "to-folder"));
  symlinkSync(join(outside, "secret"), join(dir, "to-file"));
  linkSync(join(outside, "secret"), join(dir, "hard"));
  execFileSync("mkfifo", [join(dir, "pipe")]);
  const ways = ["../in-not/secret", "to-folder/secret", "to-file", "pipe"].map((way) => `${dir}/${way}`);
  ways.push(`${outside}/secret`, "../scratch", "a/../../../sql.db");
  const body = `const codes = [];
    for (const way of ${JSON.stringify(ways)}) codes.push(await codeOf(ctx.files.read(way)), await codeOf(ctx.files.write(way, "x")));
    codes.push(await codeOf(ctx.files.read("${dir}/hard")), await codeOf(ctx.files.list("${dir}/to-folder")));
    codes.push(await codeOf(ctx.files.remove("${dir}/to-folder/secret")));
    await ctx.files.write("${dir}/hard", "replaced");
    await ctx.files.remove("${dir}/to-folder", { recursive: true });
    return [[...new Set(codes)], await ctx.files.readText("${dir}/ok")];`;
  expect(await once(inFolder(dir), body)).toEqual([[DENIED], "fine"]);
  expect(readFileSync(join(outside, "secret"), "utf8")).toBe("SECRET");
});

test("a granted folder can be named by the link that the operator named it by", async () => {
  const link = join(folder(), "link");
  symlinkSync(folder({ a: "here" }), link);
  expect(await once(inFolder(link), `return ctx.files.readText("${link}/a")`)).toBe("here");
});

jailTest("a program that keeps swapping a folder for a link leads no read or write outside", async () => {
  const outside = folder({ file: "SECRET" });
  const swap = `mkdir "real"; open F, ">real/file"; print F "inside"; close F; symlink "${outside}", "link";
    while (1) { for ("real", "link") { rename $_, "d"; select undef, undef, undef, 0.0002; rename "d", $_ } }`;
  const body = `const stop = new AbortController();
    const swapping = codeOf(ctx.exec("perl", ["-e", ${JSON.stringify(swap)}], { signal: stop.signal }));
    const seen = {};
    const note = (what) => (seen[what] = (seen[what] ?? 0) + 1);
    while (!(seen.inside > 50 && seen.${DENIED} > 50)) {
      await Promise.all([1, 2, 3, 4].map(() => ctx.files.readText("d/file").then(note, (error) => note(error.code))));
    }
    for (let n = 0; n < 30; n++) await codeOf(ctx.files.write("d/new", "x"));
    stop.abort();
    await swapping;
    return Object.keys(seen);`;
  expect(await once([...BOTH, "system_call"], body, { programs: ["perl"] })).not.toContain("SECRET");
  expect(readdirSync(outside)).toEqual(["file"]);
});

test("the data folder, the engine's cache and a target's source stay closed inside a granted folder", async () => {
  const { dir, close } = challenge();
  const handlers = {
    labels: `return ctx.files.readText("${dir}/labels.csv")`,
    probe: `const { files } = ctx;
      const tries = [files.read("${dir}/labels.csv"), files.write("${dir}/labels.csv", "x"), files.remove("${dir}/labels.csv"),
        files.read("${dir}/a/data/store.db"), files.list("${dir}/a/data"), files.write("${dir}/a/data/config.yaml", "x"),
        files.remove("${dir}/a", { recursive: true }), files.list("${cacheDir()}")];
      const codes = await Promise.all(tries.map(codeOf));
      return [[...new Set(codes)], (await files.list("${dir}")).map(({ name }) => name), await files.list("${dir}/a")];`,
  };
  const grants = [...inFolder(dir), { permission: "file_read", targets: [dirname(cacheDir())] }];
  const { kernel, run } = await granted(grants, handlers, { kernel: { dataDir: join(dir, "a", "data") } });
  expect(await run("labels")).toContain("CANARY");
  await close(kernel);
  expect(await run("probe")).toEqual([[DENIED], ["a", "contract.yaml", "guess.csv"], []]);
});

test("a write that fails or is left unfinished keeps the old file, and leaves nothing", async () => {
  const dir = folder({ a: "old" });
  const body = `const pieces = async function* (end) { yield new Uint8Array(${2 * MiB}); await end(); };
    await ctx.files.write("${dir}/a", pieces(() => Promise.reject(new Error("broke")))).catch(() => {});
    await new Promise((resolve) => codeOf(ctx.files.write("${dir}/a", pieces(() => new Promise(resolve)))));
    return (await ctx.files.list("${dir}")).length;`;
  expect(await once(inFolder(dir), body)).toBe(2);
  expect(filesUnder(dir).map((path) => readFileSync(path, "utf8"))).toEqual(["old"]);
});

test("writes side by side cannot pass the quota together, and removing makes room", async () => {
  const write = (count, size) =>
    `return Promise.all(Array.from({ length: ${count} }, () => codeOf(ctx.files.write("f" + Math.random(), new Uint8Array(${size})))))`;
  const clear = "for (const { name } of await ctx.files.list()) await ctx.files.remove(name);";
  const handlers = { large: write(4, 300), many: `${clear} ${write(30, 1)}`, again: `${clear} ${write(1, 1000)}` };
  const limits = { workspaceBytes: 1000, workspaceFiles: 20 };
  const { kernel, run } = await granted(BOTH, handlers, { kernel: { limits } });
  const sizes = () => filesUnder(join(kernel.dataDir, "stores")).map((path) => statSync(path).size);
  expect((await Promise.all([run("large"), run("large")])).flat()).toContain("LIMIT_EXCEEDED");
  expect([1, 2, 3]).toContain(sizes().length);
  expect(await run("many")).toContain("LIMIT_EXCEEDED");
  expect(sizes().length).toBeLessThanOrEqual(20);
  expect(await run("again")).toEqual(["allowed"]);
});

test("a grant to read a folder gives no write there, whatever else is writable", async () => {
  const [readable, writable] = [folder(), folder()];
  const grants = [
    { permission: "file_read", targets: [readable] },
    { permission: "file_write", targets: [writable] },
  ];
  const { message } = await once(grants, `return failure(ctx.files.write("${readable}/a", "x"))`);
  expect(message).toContain(`glovebox plugins grant acme.keeper file_write ${readable}`);
  expect(existsSync(join(readable, "a"))).toBe(false);
});
