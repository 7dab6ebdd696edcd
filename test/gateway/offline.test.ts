import { expect } from "vitest";
import { ROUTE_PORT } from "../../src/protocol/route.ts";
import { textsOf } from "../executors/support.ts";
import { project, reasoner } from "../runs/support.ts";
import { jailTest } from "../support/jail.ts";
import { EVALUATOR, open, plugin, pluginFiles } from "../support/kernel.ts";
import { serve } from "../support/server.ts";
import { GET } from "./support.ts";

const hello = (_request, response) => response.end("hello");

/** Python that prints whether its jail has a gateway, and then what it gets from that URL. */
const prying = (url) => `import _socket, urllib.request
print("gateway", _socket.socket().connect_ex(("127.0.0.1", ${ROUTE_PORT})) == 0)
try: print(urllib.request.urlopen("${url}").read().decode())
except OSError: print("offline")`;

jailTest("a job has no gateway, though the same program has one in a plain call with the same grants", async () => {
  const api = await serve(hello);
  const [program, ...args] = ["python3", "-c", prying(api.url)];
  const more = { permissions: ["system_call", "network_access"], programs: [program], network: [api.host] };
  const grants = [{ permission: "system_call" }, { permission: "network_access", targets: [api.host] }];
  const executor = {
    ...pluginFiles("acme.queue", { queue: { input_schema: { job_spec: "object" } } }, { ...more, type: "executor" }),
    "index.ts": `import { defineExecutor } from "glovebox/sdk";
      export default defineExecutor({ async executeJob({ command: [program, ...args] }, ctx) {
        await (await ctx.fetch("${api.url}/executor")).text();
        return ctx.exec(program, args, { stdoutFile: "stdout.txt", stderrFile: "stderr.txt" });
      } });`,
  };
  const body = `return { observations: { text: (await ctx.exec("${program}", ${JSON.stringify(args)})).stdout } };`;
  const kernel = await open({ plugins: [{ path: plugin("acme.plain", { plain: body }, more), grants }] });
  const queue = await kernel.plugins.load({ files: executor }, { grants });

  const job = await queue.call("queue", { job_spec: { command: [program, ...args] } });
  expect(job.error).toBeUndefined();
  expect((await textsOf(kernel, job))["stdout.txt"]).toBe("gateway False\noffline\n");
  expect(api.requests.map(({ url }) => url)).toEqual(["/executor"]);
  expect((await kernel.call("plain")).observations.text).toBe("gateway True\nhello\n");
});

for (const runtime of ["worker", "python"]) {
  jailTest(`a candidate in the ${runtime} runtime has no gateway, whatever it declares`, async () => {
    const api = await serve(hello);
    const body =
      runtime === "python"
        ? prying(api.url)
        : `console.log("gateway", Array.isArray(await get("http://127.0.0.1:${ROUTE_PORT}/authority")));
          const reply = await get("${api.url}");
          console.log(Array.isArray(reply) ? reply[1] : "offline");`;
    const more = { runtime, permissions: ["network_access"], network: [api.host] };
    const files = pluginFiles("acme.try", { try: body }, { ...more, top: runtime === "worker" ? GET : "" });
    const action = JSON.stringify({ capability: "try", plugin: { files } });
    const thinker = reasoner(`return view.steps.length === 0 ? ${action} : { done: true };`);
    const kernel = await open();
    const lines = [];
    kernel.on("plugin.log", ({ message }) => void lines.push(message.toLowerCase()));

    const { steps } = await kernel.run(project({ reasoner: { plugin: "thinker", candidates: true } }, [thinker]));
    expect(steps.map(({ error }) => error)).toEqual([undefined]);
    await expect.poll(() => lines.join(" ")).toMatch(/gateway false\s+offline/);
    expect(api.requests).toEqual([]);

    const grants = [{ permission: "network_access", targets: [api.host] }];
    const { logs } = await (await kernel.plugins.load({ files }, { grants })).call("try");
    expect(logs.map(({ message }) => message).join(" ")).toMatch(/gateway true\s+hello/i);
  });
}

for (const runtime of ["worker", "python"]) {
  jailTest(
    `an evaluation in the ${runtime} runtime has no gateway, though the same code has one in a plain call`,
    async () => {
      const api = await serve(hello);
      const body =
        runtime === "worker"
          ? `console.log(await get("${api.url}"));`
          : `import urllib.request\ntry: print(urllib.request.urlopen("${api.url}").read())\nexcept OSError as error: print(error)`;
      const more = {
        runtime,
        permissions: ["network_access"],
        network: [api.host],
        top: runtime === "worker" ? GET : "",
      };
      const grants = [{ permission: "network_access", targets: [api.host] }];
      const plugins = [
        { path: plugin("acme.judge", { judge: body }, { ...EVALUATOR, runtime, top: more.top }), trust: true },
        { path: plugin("acme.plain", { plain: body }, more), grants },
      ];
      const kernel = await open({ plugins });
      await kernel.evaluations.create({
        id: "e",
        evaluator: "judge",
        targets: { labels: { name: "l.csv", content: "1" } },
      });
      await kernel.call("judge", { evaluation_id: "e" });
      expect((await kernel.inspect.attempts())[0].detail).toMatch(/refused.*127.0.0.1.*must declare network_access/is);
      expect(api.requests).toEqual([]);
      await kernel.call("plain");
      expect(api.requests).toHaveLength(1);
    },
  );
}
