import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { request } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, expect, test } from "vitest";
import { findWalls } from "../../host/jail/index.ts";
import { installIfStale } from "../../scripts/install.mjs";
import { connect, startHttp } from "../mcp/support.ts";
import { folder, ROOT } from "../support/files.ts";
import { plugin } from "../support/kernel.ts";
import { serve } from "../support/server.ts";
import { PNG_BYTES } from "../tools/support.ts";

const SUITE = join(ROOT, "test/system/mcp");
const fromSuite = createRequire(join(SUITE, "package.json"));

beforeAll(() => installIfStale(SUITE), 600_000);

test("through MCP, a model's file reaches the PDF plugin, and the chart plugin's PNG comes back", async () => {
  // A copy, so that no installed package ships with the examples.
  const tools = folder();
  cpSync(join(ROOT, "examples/tools"), tools, { recursive: true });
  for (const name of ["pdf", "chart"]) installIfStale(join(tools, name));
  const pdf = await fromSuite("pdf-lib").PDFDocument.create();
  for (const line of ["Sales rose by 12%", "Costs fell"]) pdf.addPage().drawText(line, { x: 50, y: 700 });
  const files = folder({ "reports/q3.pdf": await pdf.save(), "fake.pdf": "text" });
  const { call } = await connect(["--plugin", tools, "--files", files]);

  expect(await call("pdf__text", { document: "reports/q3.pdf" })).toMatchObject({
    content: [{ text: expect.stringContaining("Costs fell") }],
    structuredContent: { total_pages: 2, pages: ["Sales rose by 12%", "Costs fell"] },
  });
  expect((await call("pdf__text", { document: "fake.pdf" })).content[0].text).toContain("UNREADABLE");

  const image = (await call("chart__bar", { values: [1, 2] })).content.find(({ type }) => type === "image");
  const { PNG } = createRequire(join(tools, "chart/package.json"))("pngjs");
  const { width, data } = PNG.sync.read(Buffer.from(image.data, "base64"));
  const isBar = ([x, y]) => data[4 * (y * width + x)] !== 255;
  const points = [170, 470].flatMap((x) => [100, 300].map((y) => [x, y]));
  expect([image.mimeType, ...points.map(isBar)]).toEqual(["image/png", false, true, true, true]);
});

/** The suite's other scenarios are for what is not served: prompts, logging, sampling, audio and the like. */
const SCENARIOS = [
  ...["server-initialize", "ping", "server-sse-multiple-streams", "dns-rebinding-protection", "tools-list"],
  ...["tools-call-simple-text", "tools-call-image", "tools-call-error", "tools-call-with-progress"],
  ...["resources-list", "resources-read-text", "resources-read-binary", "resources-templates-read"],
];

test("the official conformance suite passes for the features served", async () => {
  const fixtures = plugin("conformance", {
    test_simple_text: "return { observations: { text: 'Hello.' } };",
    test_image_content: `return { artifacts: [{ name: "dot.png", content: ${PNG_BYTES} }] };`,
    test_error_handling: "throw new Error('On purpose.');",
    test_tool_with_progress: `for (const fraction of [0, 0.5, 1]) {
      ctx.progress(fraction);
      await new Promise((resolve) => setTimeout(resolve, 100));
    }`,
    write: `return { artifacts: [{ name: "a.txt", content: "Number 123" }, { name: "b.png", content: ${PNG_BYTES} }] };`,
  });
  const server = await startHttp(["--plugin", fixtures]);
  const { call } = await connect([], { server });
  const [textUri, binaryUri] = (await call("write")).content.flatMap(({ uri }) => uri ?? []);

  // The suite can send no token, and asks for fixed URIs. This adds the one and maps the others, in requests only.
  const proxy = await serve(async (incoming, outgoing) => {
    const body = (await text(incoming))
      .replace(/test:\/\/(static-text|template\/123\/data)/, textUri)
      .replace("test://static-binary", binaryUri);
    const length = Buffer.byteLength(body);
    const headers = { ...incoming.headers, authorization: `Bearer ${server.token}`, "content-length": length };
    const forwarded = request(server.url, { method: incoming.method, headers }, (response) => {
      outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
      response.pipe(outgoing);
    });
    forwarded.on("error", () => outgoing.destroy()).end(body);
    outgoing.on("close", () => forwarded.destroy());
  });

  // It needs Node 22 or later, which the engine is.
  const { node } = (await findWalls()).engine;
  const program = join(SUITE, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
  const args = [program, "server", "--url", `${proxy.url}/mcp`, "--suite", "active"];
  const output = await new Promise((resolve) =>
    execFile(node, args, { cwd: folder() }, (_error, stdout, stderr) => resolve(stdout + stderr)),
  );
  for (const scenario of SCENARIOS) expect(output).toMatch(new RegExp(`✓ ${scenario}: [1-9]\\d* passed, 0 failed`));
});
