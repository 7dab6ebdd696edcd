import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";
import { cli } from "../support/kernel.ts";
import { serve } from "../support/server.ts";

test("the weather example calls its API with a key that only the kernel has", async () => {
  const server = await serve(({ headers }, response) => {
    const key = headers["x-api-key"];
    if (key === "right-key") response.end('{"temp": 7, "humidity": 87, "wind_speed": 5.66}');
    else response.writeHead(400).end(`{"error": "Invalid API Key ${key}"}`);
  });
  // The same files, with the test's server in place of the real one.
  const local = (name) =>
    readFileSync(join(ROOT, "examples/weather", name), "utf8")
      .replaceAll("https://api.api-ninjas.com", server.url)
      .replaceAll("api.api-ninjas.com", `"${server.host}"`);
  const path = folder({ "plugin.yaml": local("plugin.yaml"), "index.ts": local("index.ts") });
  const args = ["call", "weather.now", "--input", '{"latitude": 51.5, "longitude": -0.12}', "--plugin", path, "--json"];
  const authority = ["--grant", `acme.weather=network_access=${server.host}`, "--secret", "acme.weather=api_key=KEY"];
  const call = async (KEY) => (await cli([...args, ...authority, "--data-dir", folder()], { env: { KEY } })).json;
  expect((await call("right-key")).observations).toEqual({
    celsius: 7,
    humidity_percent: 87,
    wind_metres_per_second: 5.66,
  });
  expect(server.requests[0].url).toBe("/v1/weather?lat=51.5&lon=-0.12");
  expect((await call("wrong-key")).error.message).toContain("Invalid API Key *********");
});

test("the example server hosts two customers' plugins that share an id", async () => {
  const env = { ...process.env, PORT: "0", GLOVEBOX_DATA_DIR: folder() };
  const script = join(ROOT, "examples/customers/server.mjs");
  const child = spawn(process.execPath, [script], { env, stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => child.kill("SIGKILL"));
  const [url] = /http:\S+/.exec(await once(child.stdout, "data"));
  const reports = await Promise.all(["north", "south"].map(async (name) => (await fetch(`${url}/${name}`)).json()));
  expect(reports).toEqual([
    { orders: 2, revenue: 200 },
    { largest: "s-1", refund: "PERMISSION_DENIED" },
  ]);
  expect(await (await fetch(`${url}/north/usage`)).json()).toMatchObject({ calls: 1 });
  child.kill();
  expect(await once(child, "exit")).toEqual([0, null]);
});
