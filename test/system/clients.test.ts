// Popular HTTP clients, through the kernel and with no option set.
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect } from "vitest";
import { WebSocketServer } from "ws";
import { installIfStale } from "../../scripts/install.mjs";
import { echo } from "../permissions/network-support.ts";
import { ROOT } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import { RUNTIMES, testIn } from "../support/permissions.ts";
import { serve } from "../support/server.ts";
import { aws } from "./clients/aws.ts";

// The bundler reads none of Glovebox's own files but those in node_modules.
const INSTALLED = join(ROOT, "node_modules/.cache/glovebox/clients");

beforeAll(() => {
  cpSync(join(ROOT, "test/system/clients"), INSTALLED, { recursive: true });
  installIfStale(INSTALLED);
}, 600_000);

function plain() {
  let busy = 1;
  return (request, response) => {
    if (request.url === "/missing") response.writeHead(404).end();
    else if (request.url === "/busy" && busy-- > 0) response.writeHead(503).end();
    else if (request.url === "/moved") response.writeHead(307, { location: "/?q=1" }).end();
    else if (request.url === "/gzip") response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("zipped"));
    else if (request.url !== "/silent") return echo(request, response);
  };
}

async function run(runtime, top, body, handler = plain()) {
  const server = await serve(handler);
  new WebSocketServer({ server: server.server }).on("connection", (socket) =>
    socket.on("message", (data) => socket.send(`got ${data}`)),
  );
  const more = {
    runtime,
    top: `${top}\nconst url = "${server.url}";`,
    permissions: ["network_access"],
    network: [server.host],
  };
  const path = plugin("acme.client", { run: body }, more);
  symlinkSync(join(INSTALLED, "node_modules"), join(path, "node_modules"));
  const kernel = await open({
    plugins: [{ path, grants: [{ permission: "network_access", targets: [server.host] }] }],
  });
  const { error, observations } = await kernel.call("run");
  expect(error).toBeUndefined();
  return observations;
}

describe.each(RUNTIMES)("in the %s runtime", (runtime) => {
  const posted = { method: "POST", url: "/?q=1", body: '{"a":"é"}' };

  testIn(runtime)("axios posts, reports a status and times out", async () => {
    const got = await run(
      runtime,
      'import axios from "axios";',
      `const client = axios.create();
      return { observations: {
        posted: (await client.post(url, { a: "é" }, { params: { q: 1 } })).data,
        missing: await client.get(url + "/missing").catch((error) => error.response.status),
        silent: await client.get(url + "/silent", { timeout: 100 }).catch((error) => error.message),
      } };`,
    );
    expect(got).toMatchObject({ posted, missing: 404, silent: expect.stringContaining("timeout") });
  });

  testIn(runtime)("ky posts, retries, reports a status and times out", async () => {
    const got = await run(
      runtime,
      'import ky from "ky";',
      `return { observations: {
      posted: await ky.post(url, { json: { a: "é" }, searchParams: { q: 1 } }).json(),
      retried: (await ky.put(url + "/busy", { body: "again" }).json()).body,
      missing: await ky(url + "/missing").catch((error) => error.response.status),
      silent: await ky(url + "/silent", { timeout: 100 }).catch((error) => error.name),
    } };`,
    );
    expect(got).toMatchObject({ posted, retried: "again", missing: 404, silent: "TimeoutError" });
  });

  const ALL = { posted, zipped: "zipped", missing: 404 };

  testIn(runtime)("got follows a redirect, unzips, retries, streams and times out", async () => {
    const got = await run(
      runtime,
      'import got from "got"; import { text } from "node:stream/consumers"; import { Readable } from "node:stream";',
      `return { observations: {
        posted: await got.post(url + "/moved", { json: { a: "é" } }).json(),
        zipped: await got(url + "/gzip").text(),
        retried: (await got.put(url + "/busy", { body: "again" }).json()).body,
        streamed: JSON.parse(await text(Readable.from(["a", "b"]).pipe(got.stream.post(url)))).body,
        missing: await got(url + "/missing").catch((error) => error.response.statusCode),
        silent: await got(url + "/silent", { timeout: { request: 100 }, retry: { limit: 0 } }).catch((error) => error.code),
      } };`,
    );
    expect(got).toMatchObject({ ...ALL, retried: "again", streamed: "ab", silent: "ETIMEDOUT" });
  });

  for (const name of ["node-fetch", "node-fetch2"]) {
    testIn(runtime)(`${name} follows a redirect, unzips and aborts`, async () => {
      const got = await run(
        runtime,
        `import get from "${name}";`,
        `return { observations: {
          posted: await (await get(url + "/moved", { method: "POST", body: '{"a":"é"}' })).json(),
          zipped: await (await get(url + "/gzip")).text(),
          missing: (await get(url + "/missing")).status,
          silent: await get(url + "/silent", { signal: AbortSignal.timeout(100) }).catch((error) => error.name),
        } };`,
      );
      expect(got).toMatchObject({ ...ALL, silent: "AbortError" });
    });
  }

  testIn(runtime)("superagent follows a redirect, unzips and uploads a form", async () => {
    const got = await run(
      runtime,
      'import agent from "superagent";',
      `return { observations: {
        posted: (await agent.post(url + "/moved").send({ a: "é" })).body,
        zipped: (await agent.get(url + "/gzip").buffer()).text,
        form: (await agent.post(url).attach("file", Buffer.from("inside"), "a.txt")).body.body,
        missing: await agent.get(url + "/missing").catch((error) => error.status),
      } };`,
    );
    expect(got).toMatchObject({ ...ALL, form: expect.stringMatching(/filename="a.txt".*inside/s) });
  });

  testIn(runtime)("Stripe's and GitHub's clients send their requests", async () => {
    const got = await run(
      runtime,
      'import Stripe from "stripe"; import { Octokit } from "@octokit/rest";',
      `const { hostname: host, port } = new URL(url);
      return { observations: {
        stripe: await new Stripe("key", { host, port, protocol: "http" }).customers.create({ name: "Ada" }),
        github: (await new Octokit({ baseUrl: url, auth: "key" }).issues.create({ owner: "a", repo: "b", title: "c" })).data,
      } };`,
    );
    expect(got).toMatchObject({
      stripe: { url: "/v1/customers", body: "name=Ada", headers: { authorization: "Bearer key" } },
      github: { url: "/repos/a/b/issues", body: '{"title":"c"}', headers: { authorization: "token key" } },
    });
  });

  testIn(runtime)("ws talks to a server, and closes", async () => {
    const got = await run(
      runtime,
      'import Client from "ws"; import { once } from "node:events";',
      `const socket = new Client(url);
      await once(socket, "open");
      socket.send("é");
      const [reply] = await once(socket, "message");
      socket.close(1000);
      return { observations: { reply: String(reply), code: (await once(socket, "close"))[0] } };`,
    );
    expect(got).toEqual({ reply: "got é", code: 1000 });
  });

  testIn(runtime)("the AWS SDK stores and reads objects in S3 and items in DynamoDB", async () => {
    const got = await run(
      runtime,
      `import { S3 } from "@aws-sdk/client-s3"; import { DynamoDB } from "@aws-sdk/client-dynamodb";
      import { Readable } from "node:stream"; import { gzipSync, gunzipSync } from "node:zlib";`,
      `const where = { endpoint: url, region: "eu-west-1", credentials: { accessKeyId: "id", secretAccessKey: "secret" } };
      const [s3, db, Bucket, TableName] = [new S3(where), new DynamoDB(where), "bucket", "table"];
      const read = async (Key) => Buffer.from(await (await s3.getObject({ Bucket, Key })).Body.transformToByteArray());
      await s3.putObject({ Bucket, Key: "a é+.txt", Body: "é" });
      await s3.putObject({ Bucket, Key: "large", Body: Buffer.alloc(3_000_000) });
      await s3.putObject({ Bucket, Key: "stream", Body: Readable.from([Buffer.from("abc")]), ContentLength: 3 });
      await s3.putObject({ Bucket, Key: "zipped", Body: gzipSync("inside"), ContentEncoding: "gzip" });
      await db.putItem({ TableName, Item: { id: { S: "é" } } });
      return { observations: {
        keys: (await s3.listObjectsV2({ Bucket })).Contents.map(({ Key }) => Key),
        texts: [await read("a é+.txt"), await read("stream"), gunzipSync(await read("zipped"))].map(String),
        lengths: [(await read("large")).length, (await s3.headObject({ Bucket, Key: "large" })).ContentLength],
        missing: await read("none").catch((error) => error.name),
        items: (await db.scan({ TableName })).Items,
      } };`,
      aws("secret"),
    );
    expect(got).toEqual({
      keys: ["a é+.txt", "large", "stream", "zipped"],
      texts: ["é", "abc", "inside"],
      lengths: [3_000_000, 3_000_000],
      missing: "NoSuchKey",
      items: [{ id: { S: "é" } }],
    });
  });
});
