// `download-server.mjs SCHEME BYTES` answers every request with that many bytes, until its parent leaves.
import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { JailAuthority } from "../../host/services/network/certificates.ts";

const [scheme, bytes] = process.argv.slice(2);
const piece = randomBytes(2 ** 20);
const authority = new JailAuthority();
const { createServer } = await import(`node:${scheme}`);
const server = createServer(authority.issue("127.0.0.1"), (_request, response) => {
  Readable.from(Array(bytes / piece.length).fill(piece)).pipe(response.writeHead(200, { "content-length": bytes }));
});
server.listen(0, "127.0.0.1", () => {
  process.send({ host: `127.0.0.1:${server.address().port}`, authority: authority.certificate });
});
process.on("disconnect", () => process.exit());
