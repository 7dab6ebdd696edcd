// Enough of S3 and DynamoDB for one bucket and one table. It checks signatures, so a changed header or body shows.
import { createHash, createHmac } from "node:crypto";
import { buffer } from "node:stream/consumers";

const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const hmac = (key, text) => createHmac("sha256", key).update(text).digest();

function isSigned({ method, url, headers }, body, secret) {
  const [, scope, names, signature] = /Credential=\w+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(
    headers.authorization,
  );
  const [path, query = ""] = url.split("?");
  const lines = names.split(";").map((name) => `${name}:${headers[name]}\n`);
  const claimed = headers["x-amz-content-sha256"];
  const hash = claimed?.startsWith("STREAMING") ? claimed : sha256(body);
  const request = [method, path, query.split("&").sort().join("&"), lines.join(""), names, hash].join("\n");
  const text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256(request)].join("\n");
  return hmac(scope.split("/").reduce(hmac, `AWS4${secret}`), text).toString("hex") === signature;
}

export function aws(secret) {
  const objects = new Map();
  const Items = [];
  return async (request, response) => {
    const { method, url, headers } = request;
    const body = await buffer(request);
    const fail = (status, code) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);
    if (!isSigned(request, body, secret)) return fail(403, "SignatureDoesNotMatch");
    if (headers["x-amz-target"]) {
      if (headers["x-amz-target"].endsWith("PutItem")) Items.push(JSON.parse(body).Item);
      return response.end(JSON.stringify({ Items }));
    }
    const key = decodeURIComponent(url.split("?")[0].slice("/bucket/".length));
    if (method === "PUT") {
      const isChunked = headers["content-encoding"] === "aws-chunked";
      const kept = Object.entries(headers).filter(([name]) => /^(content-encoding|x-amz-checksum-crc32)$/.test(name));
      objects.set(key, isChunked ? { body: Buffer.from(`${body}`.split("\r\n")[1]), kept: [] } : { body, kept });
      return response.end();
    }
    const listed = [...objects.keys()].map((each) => `<Contents><Key>${each}</Key></Contents>`);
    if (key === "") return response.end(`<ListBucketResult>${listed.join("")}</ListBucketResult>`);
    const found = objects.get(key);
    if (!found) return fail(404, "NoSuchKey");
    response.writeHead(200, { ...Object.fromEntries(found.kept), "content-length": found.body.length }).end(found.body);
  };
}
