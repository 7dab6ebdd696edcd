// The parts of `fetch` and `exec` that the Python SDK does by itself.
import { expect } from "vitest";
import { echo } from "../permissions/network-support.ts";
import { granted, once } from "../permissions/storage-support.ts";
import { jailTest } from "../support/jail.ts";
import { serve } from "../support/server.ts";

const SECRET = "Canary-77d0";

/** `/307/URL` redirects with that status, and `/loop` to itself. */
function redirecting(request, response) {
  const [, status, to] = /^\/(30\d)\/(.*)/.exec(request.url) ?? [];
  if (status) response.writeHead(Number(status), { location: to }).end();
  else if (request.url === "/loop") response.writeHead(302, { location: "/loop" }).end();
  else if (request.url === "/junk") response.socket.end("junk");
  else void echo(request, response);
}

jailTest("fetch sends bodies and follows redirects, with no credential or secret for another origin", async () => {
  const [a, b, other] = await Promise.all([1, 2, 3].map(() => serve(redirecting)));
  const body = `a, b = "${a.url}", "${b.url}"
    async def post(url, body="é", **more):
        try: response = await ctx.fetch(url, method="post", headers={"Authorization": "mine"}, body=body, **more)
        except (FetchError, GloveboxError) as error: return f"{type(error).__name__} {error.code}"
        if not response.ok: return response.status
        got = await response.json()
        return [got["method"], len(got["body"]), *map(got["headers"].get, ["content-length", "authorization"])]
    return [
        await post(a, b"x" * (3 << 20)), await post(a, iter(["x", b"y"])), await post(a + "/307//here"),
        await post(f"{a}/303/{b}/"), await post(a + "/302//", redirect="manual"), await post(a + "/loop"),
        await post(a + "/307//", iter(["x"])), await post(a + "/302/file:///"), await post(a + "/302/${other.url}"),
        (await post(a + "/junk")).split()[0],
    ]`;
  const network = [a.host, b.host];
  const more = { runtime: "python", network, secrets: { key: { hosts: [a.host], header: "X-Key" } } };
  const grants = [{ permission: "network_access", targets: network }];
  const bad = "FetchError BAD_REDIRECT";
  expect(await once(grants, body, { ...more, entry: { secrets: { key: SECRET } } })).toEqual([
    ["POST", 3 << 20, `${3 << 20}`, "mine"],
    ["POST", 2, null, "mine"],
    ["POST", 1, "2", "mine"],
    ["GET", 0, null, null],
    ...[302, bad, bad, bad, "GloveboxError PERMISSION_DENIED", "FetchError"],
  ]);
  expect([a, b].map(({ requests }) => requests[0].headers["x-key"])).toEqual([SECRET, undefined]);
  expect(other.requests).toEqual([]);
});

jailTest("cancelling the task of a program ends it and frees its place, and a stopped one keeps its code", async () => {
  const handlers = {
    cancel: `
      task = asyncio.create_task(ctx.exec("sh", ["-c", "touch begun; sleep 600"]))
      while not await ctx.files.list(): await asyncio.sleep(0.01)
      task.cancel()
      await asyncio.wait([task])
      return [task.cancelled(), (await ctx.exec("sh", ["-c", "echo next"])).stdout]`,
    late: 'await ctx.exec("sh", ["-c", "sleep 600"], timeout_ms=1)',
  };
  const more = { runtime: "python", programs: ["sh"], kernel: { limits: { programsAtOnce: 1 } } };
  const { kernel, run } = await granted(["system_call", "file_read"], handlers, more);
  expect(await run("cancel")).toEqual([true, "next\n"]);
  expect((await kernel.call("late")).error.code).toBe("TIMEOUT");
});
