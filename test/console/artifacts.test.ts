import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { preview } from "../../host/console/preview.ts";
import { attachment } from "../../src/formats/attachment.ts";
import { served } from "./support.ts";

const MiB = 1024 * 1024;

const shown = (mediaType, text) => preview({ mediaType, size: Buffer.byteLength(text) }, [Buffer.from(text)]);

test("a private artifact is marked, and closed until the operator asks", async () => {
  const { kernel, read, change, send } = await served({ engine: false });
  const secret = { content: "CANARY", metadata: { first: "CANARY" }, visibility: "evaluator_private" };
  const { id } = await kernel.artifacts.put({ name: "labels.txt", ...secret });

  expect((await read("artifacts")).json.items).toEqual([]);
  const labels = [read("artifacts", { includePrivate: true }), read("artifact", { id }), read("lineage", { id })];
  for (const { text } of await Promise.all(labels)) {
    expect(text).toContain("evaluator_private");
    expect(text).not.toContain("CANARY");
  }
  expect((await read("content", { id })).json.error.code).toBe("ARTIFACT_NOT_FOUND");
  expect((await change("download", { id })).json.error.code).toBe("ARTIFACT_NOT_FOUND");

  const asked = { id, includePrivate: true };
  expect((await read("content", asked)).json).toMatchObject({ preview: { text: "CANARY" }, metadata: secret.metadata });
  expect((await send("GET", (await change("download", asked)).json)).text).toBe("CANARY");
});

test("a download is never a page, and its address works once and from no other origin", async () => {
  const { kernel, change, send } = await served({ engine: false });
  const content = "<script>alert(1)</script>".repeat(150_000);
  const { id } = await kernel.artifacts.put({ name: "report.html", content });
  const { json: address } = await change("download", { id });

  expect((await send("GET", address, { "sec-fetch-site": "same-site" })).status).toBe(403);
  const { headers, text } = await send("GET", address);
  expect(text === content).toBe(true);
  expect(headers).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": expect.stringMatching(/^attachment; filename="report.html"/),
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
  });
  expect((await send("GET", address)).status).toBe(404);
  expect((await send("GET", `/download/${id}`)).status).toBe(404);
});

test("an artifact that is damaged after its address was given never downloads whole", async () => {
  const { kernel, change, send } = await served({ engine: false });
  const damaged = async (size) => {
    const { id, sha256 } = await kernel.artifacts.put({ name: "a.bin", content: Buffer.alloc(size, 1) });
    const address = (await change("download", { id })).json;
    const file = join(kernel.dataDir, "content", sha256);
    chmodSync(file, 0o600);
    writeFileSync(file, readFileSync(file).fill(2, 0, 1));
    return send("GET", address);
  };
  expect((await damaged(10)).json.error.code).toBe("ARTIFACT_CORRUPT");
  await expect(damaged(5 * MiB)).rejects.toThrow(/aborted|hang up/);
});

test("a download's name holds no folder, quote, control character or leading dot", () => {
  expect(attachment("../../.bashrc")).toContain('filename="_.._.bashrc"');
  expect(attachment("cv\u202efdp.exe")).toContain("''cv_fdp.exe");
  expect(attachment("größe (1).csv")).toContain("''gr%C3%B6%C3%9Fe%20%281%29.csv");
  const safe = /^attachment; filename="[\w()+][\w .()+-]{0,119}"; filename\*=UTF-8''[\w%.-]+$/;
  const names = fc.oneof(fc.string({ maxLength: 300, size: "max" }), fc.string({ unit: "binary" }));
  fc.assert(
    fc.property(names, (name) => safe.test(attachment(name))),
    { seed: 1, numRuns: 500 },
  );
});

test("a preview reads only the start of a huge artifact", async () => {
  for (const mediaType of ["text/csv", "text/plain", "application/json", "image/png"]) {
    let chunks = 0;
    async function* endless() {
      for (;;) yield Buffer.alloc(MiB, `${++chunks},a\n`);
    }
    const result = await preview({ mediaType, size: 1024 * MiB }, endless());
    expect(result.isCut ?? result.as).toBe(mediaType === "image/png" ? "nothing" : true);
    expect(chunks).toBeLessThanOrEqual(1);
    expect(JSON.stringify(result).length).toBeLessThan(MiB / 4);
  }
});

test("a table shows the same however it was saved", async () => {
  const rows = [
    ["id", "note"],
    ["1", "a, b"],
  ];
  const savings = ['id,note\n1,"a, b"', "\ufeffid;note\r\n\r\n1;a, b\r\n;\r\n", "id\tnote\r1\ta, b\r"];
  for (const text of savings) expect(await shown("text/csv", text)).toEqual({ as: "table", rows, isCut: false });
  const unclosed = 'id,note\n1,"a\n2,b\n';
  expect(await shown("text/csv", unclosed)).toEqual({ as: "text", text: unclosed, isCut: false });
});

test("HTML is previewed as its source, and SVG as an image with no origin", async () => {
  expect(await shown("text/html", "<p>a</p>")).toEqual({ as: "text", text: "<p>a</p>", isCut: false });
  expect(await shown("image/svg+xml; x=y", "<svg/>")).toEqual({
    as: "image",
    url: "data:image/svg+xml;base64,PHN2Zy8+",
  });
});

test("a lineage has ancestors and descendants, hides private ones unless asked, and is bounded", async () => {
  const { kernel } = await served({ engine: false });
  const put = async (name, parents = [], visibility = "research") =>
    (await kernel.artifacts.put({ name, content: name, parents, visibility })).id;
  const root = await put("root");
  const middle = await put("middle", [await put("parent", [root])]);
  await put("secret", [middle], "evaluator_private");
  await put("grandchild", [await put("child", [middle])]);
  for (let count = 0; count < 12; count++) await put("aunt", [root]);

  const names = async (options) => (await kernel.inspect.lineage(middle, options)).artifacts.map(({ name }) => name);
  expect(await names()).toEqual(["middle", "parent", "root", "child", "grandchild"]);
  expect(await names({ includePrivate: true })).toContain("secret");
  const wide = await kernel.inspect.lineage(root);
  expect(wide.cutAt).toEqual([root]);
  expect(wide.artifacts.filter(({ parents }) => parents.includes(root))).toHaveLength(8);
});
