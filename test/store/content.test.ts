import { createHash, randomBytes } from "node:crypto";
import { appendFileSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MiB } from "../../src/limits.ts";
import { ann, bob, code, filesIn, open, put, write } from "./support.ts";

test.each([0, 1, MiB, 2 * MiB + 1])("%i bytes come back the same, in chunks of at most 1 MiB", async (size) => {
  const store = await open();
  const bytes = randomBytes(size);
  const writer = store.content.begin();
  const [, , content] = await Promise.all([
    writer.write(bytes.subarray(0, 7)),
    writer.write(bytes.subarray(7)),
    writer.finish(),
  ]);
  const [record] = write(store, () => store.artifacts.add([{ name: "a", content }], ann));
  expect(record).toMatchObject({ size, sha256: createHash("sha256").update(bytes).digest("hex") });
  expect((await store.content.read(record)).equals(bytes)).toBe(true);
  for await (const chunk of store.content.stream(record)) expect(chunk.length).toBeLessThanOrEqual(MiB);
});

const damages = {
  "a flipped byte": (file) => {
    const bytes = readFileSync(file);
    bytes[5] ^= 1;
    writeFileSync(file, bytes);
  },
  "a cut file": (file) => truncateSync(file, MiB),
  "a grown file": (file) => appendFileSync(file, "x"),
  "a missing file": (file) => rmSync(file),
};

test.each(Object.keys(damages))(
  "%s is found before the last chunk, and storing the bytes again mends it",
  async (name) => {
    const store = await open();
    const bytes = randomBytes(2 * MiB);
    const record = await put(store, bytes);
    damages[name](join(store.dataDir, "content", record.sha256));

    let received = 0;
    await expect(async () => {
      for await (const chunk of store.content.stream(record)) received += chunk.length;
    }).rejects.toMatchObject(code("ARTIFACT_CORRUPT"));
    expect(received).toBeLessThan(bytes.length);
    expect(await store.verify()).toEqual({ ok: false, problems: [expect.stringContaining(record.id)] });

    await put(store, bytes, bob);
    expect((await store.content.read(record)).equals(bytes)).toBe(true);
  },
);

test("content that is refused, aborted or discarded leaves no file", async () => {
  const store = await open(undefined, { artifactBytes: 10 });
  function* endless() {
    for (;;) yield new Uint8Array(4);
  }
  async function* broken() {
    yield new Uint8Array(4);
    throw new Error("the source broke");
  }
  await expect(store.content.stage(endless())).rejects.toMatchObject(code("LIMIT_EXCEEDED", /limits.artifactBytes/));
  await expect(store.content.stage(broken())).rejects.toThrow("the source broke");
  await expect(store.content.stage(["text"])).rejects.toMatchObject(code("INVALID_INPUT"));
  const writer = store.content.begin();
  await Promise.all([writer.write(new Uint8Array(4)), writer.abort()]);
  await expect(writer.finish()).rejects.toMatchObject(code("CANCELLED"));
  const content = await store.content.stage("just 10 by");
  await content.discard();
  expect(() => write(store, () => store.artifacts.add([{ name: "a", content }], ann))).toThrow(
    /no longer in the store/,
  );
  expect([...filesIn(store, "tmp"), ...filesIn(store, "content")]).toEqual([]);
});
