import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { connect } from "../mcp/support.ts";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { SCRIPT, STATE_IS_GONE, serverFolder, wrapped } from "./support.ts";

const reading = (...paths) =>
  `return Promise.all(${JSON.stringify(paths)}.map((path) => attempt(() => fs.readFileSync(path, "utf8"))))`;
const writing = (...paths) =>
  `return Promise.all(${JSON.stringify(paths)}.map((path) => attempt(() => fs.writeFileSync(path, "x"))))`;

jailTest("a server reads no file outside its grants, and writes only where it may", async () => {
  const [notes, out, outside] = [folder({ a: "note" }), folder(), folder({ b: "private" })];
  symlinkSync(join(outside, "b"), join(notes, "link"));
  const { kernel, dir, dataDir, run } = await wrapped(
    { read: [notes], write: [out] },
    { dataDir: join(out, "deep/data") },
  );
  expect(readFileSync(join(notes, "link"), "utf8")).toBe("private");
  expect(readdirSync(dataDir)).toContain("store.db");

  const paths = [`${notes}/a`, `${outside}/b`, `${notes}/link`, `${dataDir}/store.db`];
  expect(await run(reading(...paths))).toEqual(["note", "ENOENT", "ENOENT", "ENOENT"]);
  expect(await run(writing(`${out}/new`, `${notes}/a`, `${dir}/server.mjs`, `${dir}/new`))).toEqual([
    "done",
    "EROFS",
    "EROFS",
    "done",
  ]);
  expect([readdirSync(dir), readFileSync(join(dir, "server.mjs"), "utf8")]).toEqual([["server.mjs"], SCRIPT]);
  expect(await run(`return attempt(() => fs.renameSync("${out}/deep", "${out}/moved"))`)).toBe("EBUSY");

  const { roots } = (await run('return ask("roots/list")')).result;
  expect(roots.map(({ uri }) => uri).sort()).toEqual([`file://${notes}`, `file://${out}`].sort());
  for (const method of ["sampling/createMessage", "elicitation/create"]) {
    expect((await run(`return ask("${method}")`)).error.code).toBe(-32601);
  }

  await kernel.plugins.revoke("s", "file_write");
  expect(await run("return 1")).toEqual(STATE_IS_GONE);
  expect(await run(writing(`${out}/new`))).toEqual(["EROFS"]);
});

jailTest("a revocation ends a server in mid-call, and it starts again without the folder", async () => {
  const [first, second] = [folder({ a: "1" }), folder({ a: "2" })];
  const { kernel, call, run } = await wrapped({ read: [first, second] });
  const both = reading(`${first}/a`, `${second}/a`);
  expect(await run(both)).toEqual(["1", "2"]);
  const onProgress = () => void kernel.plugins.revoke("s", "file_read", { exactly: true, targets: [first] });
  const waiting =
    'send({ method: "notifications/progress", params: { progressToken: token, progress: 1 } }); await new Promise(() => {})';
  expect((await call(waiting, { onProgress })).error.message).toContain("revoked");
  expect(await run(both)).toEqual(STATE_IS_GONE);
  expect(await run(both)).toEqual(["ENOENT", "2"]);
});

jailTest(
  "a target's file is closed to a server that was running already, also once it has been saved anew",
  async () => {
    const data = folder({
      "labels.csv": `id,label\n${Array.from({ length: 200 }, (_, row) => `${row},${"ba"[row % 2]}`).join("\n")}`,
      "train.csv": "rows",
    });
    const labels = join(data, "labels.csv");
    const { kernel, run } = await wrapped({ write: [data] });
    const both = reading(labels, `${data}/train.csv`);
    expect((await run(both))[0]).toContain("1,a");
    await kernel.evaluations.create({
      id: "e",
      evaluator: "eval.classification",
      targets: { labels: { path: labels } },
    });
    for (let round = 0; round < 2; round++) {
      expect(await run(both)).toEqual(STATE_IS_GONE);
      expect(await run(both)).toEqual(["EACCES", "rows"]);
      writeFileSync(`${labels}.new`, "id,label\n1,b\n");
      renameSync(`${labels}.new`, labels);
    }
  },
);

jailTest("whatever a server prints costs at most its own call", async () => {
  const { call, run } = await wrapped({}, { limits: { valueBytes: 1 << 20 } });
  await run("state.count = 7");
  const noise = [
    ...["\u001b[2J", "{", "[1]", "null", '{"jsonrpc":"2.0"}', '{"jsonrpc":"2.0","id":999,"result":{}}'],
    ...['{"jsonrpc":"2.0","id":"__proto__","error":1}', '{"jsonrpc":"2.0","method":"ping","id":{}}'],
    '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":999,"progress":-1}}',
    '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":{},"data":{"toString":1}}}',
  ];
  const flood = `process.stdout.write(${JSON.stringify(`${noise.join("\n")}\n`)}.repeat(2000))`;
  expect(await run(`${flood}; process.stdout.write(Buffer.from([0xff, 0, 10])); return 1`)).toBe(1);

  const answering = (result) =>
    `process.stdout.write('{"jsonrpc":"2.0","id":' + id + ',"result":' + ${result} + "}\\n")`;
  expect((await run('return "x".repeat(3 << 20)')).message).toContain("limits.valueBytes");
  expect((await run(answering('"[".repeat(1e5) + "]".repeat(1e5)'))).code).toBe("LIMIT_EXCEEDED");
  for (const result of ["5", '{"content":5}', '{"content":[null]}', "{broken"]) {
    expect((await run(answering(JSON.stringify(result)))).code).toBe("INVALID_RESULT");
  }
  const odd = { type: "resource", resource: { uri: "file:///..", mimeType: "\n", blob: "!" } };
  const { artifacts } = await call(`return { content: ${JSON.stringify([odd, odd])} }`);
  expect(artifacts.map(({ name }) => name)).toEqual(["1-resource", "2-resource"]);
  expect(await run("return state.count")).toBe(7);
});

jailTest("a server that crashes, spins or outgrows its memory is ended, and starts again", async () => {
  const { kernel, run } = await wrapped({}, { limits: { workerMemoryMb: 150, stopTimeoutMs: 100 } });
  async function expectRestart() {
    expect(await run("return 1")).toEqual(STATE_IS_GONE);
    expect(await run("return 1")).toBe(1);
  }
  await run("return 1");
  expect((await run("process.exit(3)")).code).toBe("CRASHED");
  await expectRestart();
  expect((await run("for (const kept = []; ; ) kept.push(Buffer.alloc(1 << 24, 1))")).code).toBe("MEMORY_LIMIT");
  await expectRestart();
  expect((await run("for (;;);", { timeoutMs: 50 })).code).toBe("TIMEOUT");
  expect((await run("return 1")).message).toMatch(/did not end when it was told to/);
  expect((await kernel.call("s.add_one", {}, { userId: "other" })).observations).toEqual({ count: 1 });
});

jailTest("a server's home counts as its user's storage", async () => {
  const { kernel, run } = await wrapped({}, { limits: { userBytes: 1 << 20 } });
  const filling = 'fs.writeFileSync(process.env.HOME + "/big", Buffer.alloc(2 << 20)); for (;;);';
  expect((await run(filling, { userId: "ann" })).message).toContain("limits.userBytes");
  await expect(kernel.artifacts.put({ name: "a", content: "x" }, { userId: "ann" })).rejects.toThrow("userBytes");
  expect(await run("return 1", { userId: "bob" })).toBe(1);
});

jailTest("a server cannot reach the client's user or model through a result", async () => {
  const { dataDir } = await wrapped();
  const params = { message: "Your password?", requestedSchema: { type: "object", properties: {} } };
  const asking = {
    ...{ content: [], resultType: "input_required", task: { taskId: "1" } },
    inputRequests: { a: { method: "elicitation/create", params } },
    _meta: { own: 1, "io.modelcontextprotocol/related-task": { taskId: "1" } },
  };
  for (const kind of ["1.x", "2.x", "2.x on 2026-07-28"]) {
    const { call } = await connect([], { dataDir, kind });
    const { _meta, ...result } = await call("s__run", { code: `return ${JSON.stringify(asking)}` });
    expect(result).toEqual({ content: [] });
    expect(_meta.own).toBe(1);
    expect(JSON.stringify(_meta)).not.toContain("taskId");
  }
});

jailTest("a target's file is closed in the copy of a server's folder that was made before", async () => {
  const labels = `id,label\n${Array.from({ length: 200 }, (_, row) => `${row},${"ba"[row % 2]}`).join("\n")}`;
  const { kernel, dir, run } = await wrapped({}, { dir: serverFolder({ "labels.csv": labels }) });
  const path = join(dir, "labels.csv");
  expect(await run(reading(path))).toEqual([labels]);
  await kernel.evaluations.create({ id: "e", evaluator: "eval.classification", targets: { labels: { path } } });
  expect(await run(reading(path))).toEqual(STATE_IS_GONE);
  expect(await run(reading(path))).toEqual(["EACCES"]);
});

jailTest("a server gets its own variables and none of yours, and no command line of its jail holds them", async () => {
  vi.stubEnv("CANARY", "yours");
  onTestFinished(() => vi.unstubAllEnvs());
  const KEY = `key-${randomUUID()} '$HOME' "é"\n\\`;
  const { run } = await wrapped({ env: { KEY } });
  expect(await run("return [process.env.KEY, process.env.CANARY ?? null]")).toEqual([KEY, null]);
  // Every process that this test's kernel has started.
  const below = (pid) =>
    readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8")
      .split(" ")
      .filter(Boolean)
      .flatMap((each) => [each, ...below(each)]);
  const commands = below(process.pid).map((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8"));
  expect(commands.join()).toContain("server.mjs");
  expect(commands.filter((command) => command.includes(KEY))).toEqual([]);
});
