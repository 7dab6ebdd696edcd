// What ordinary code expects to find around it.
import { hostname } from "node:os";
import { relative } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { javaSettings } from "../../host/services/exec/jail.ts";
import { LOCAL, textsOf } from "../executors/support.ts";
import { folder } from "../support/files.ts";
import { jailTest, testIn } from "../support/jail.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";

afterEach(() => vi.unstubAllEnvs());

const CLOCK = `const noon = new Date("2024-07-01T12:00:00Z");
  const shown = new Intl.DateTimeFormat("en", { hour: "numeric", hourCycle: "h23" }).format(noon);
  const hours = [noon.getHours(), Number(shown), new Date("2024-01-01T12:00:00Z").getHours()];`;

describe.each(["isolate", "worker"])("in the %s runtime", (runtime) => {
  testIn(runtime)(
    "Date and Intl follow config.timeZone, or else the kernel's zone, in a spare process too",
    async () => {
      vi.stubEnv("TZ", "Asia/Tokyo");
      const zones = [
        ["europe/oslo", 14, 13],
        [undefined, 21, 21],
        ["Etc/GMT+10", 2, 2],
        ["CET", 14, 13],
        ["UTC", 12, 12],
      ];
      const plugins = zones.map(([timeZone], at) => ({
        path: plugin(`zone${at}`, { [`hours${at}`]: `${CLOCK} return { observations: { hours } };` }, { runtime }),
        config: { timeZone },
      }));
      const kernel = await open({ plugins });
      for (const [at, [zone, summer, winter]] of zones.entries()) {
        expect([zone, (await kernel.call(`hours${at}`)).observations.hours]).toEqual([zone, [summer, summer, winter]]);
      }
    },
  );

  testIn(runtime)("an evaluation is scored in UTC, whatever the kernel's zone or the plugin's", async () => {
    vi.stubEnv("TZ", "Asia/Tokyo");
    const mark = {
      metrics: ["hour", "shown"],
      body: `${CLOCK} return { metrics: { hour: hours[0], shown: hours[1] } };`,
    };
    const path = plugin("acme.marker", { mark }, { ...EVALUATOR, runtime });
    const kernel = await open({ plugins: [{ path, trust: true, config: { timeZone: "Europe/Oslo" } }] });
    await kernel.evaluations.create({ id: "e", evaluator: "mark", targets: { labels: { name: "l", content: "" } } });
    expect((await kernel.call("mark", { evaluation_id: "e" })).metrics).toEqual({ hour: 12, shown: 12 });
  });

  testIn(runtime)("os knows a home and a user, and a failed Promise.any gives its inner errors", async () => {
    const handlers = {
      who: "return { observations: { home: os.homedir(), user: os.userInfo().username } };",
      any: 'await Promise.any([Promise.reject(new Error("first", { cause: "deep" })), Promise.reject("second")]);',
    };
    const kernel = await open({
      plugins: [plugin("acme.os", handlers, { runtime, top: 'import os from "node:os";' })],
    });
    expect((await kernel.call("who")).observations).toEqual({ home: "/", user: "nobody" });
    expect((await kernel.call("any")).error.message).toMatch(/^AggregateError.*\nCaused by: first\n.*deep\n.*second$/);
  });
});

test.each(["Oslo", "+05:30", "", 2])("the time zone %j is refused", async (timeZone) => {
  await expect(open({ plugins: [{ id: "glovebox.local", config: { timeZone } }] })).rejects.toThrow("config.timeZone");
});

async function printedBy(command, files = {}) {
  const kernel = await open({ plugins: [LOCAL] });
  const artifacts = {};
  for (const [name, content] of Object.entries(files))
    artifacts[name] = (await kernel.artifacts.put({ name, content })).id;
  const result = await kernel.call("executor.local", { job_spec: { command } }, { artifacts });
  expect(result.error).toBeUndefined();
  return (await textsOf(kernel, result))["stdout.txt"];
}

jailTest("Python in a job finds its user, localhost and the usual tables, and nothing of the host's", async () => {
  const script = `import getpass, glob, grp, json, os, pwd, socket, time
print(json.dumps([getpass.getuser(), [user.pw_dir for user in pwd.getpwall()], grp.getgrgid(os.getgid()).gr_name,
  socket.gethostbyname("localhost"), socket.gethostbyname(socket.gethostname()), socket.getservbyname("https"),
  socket.getprotobyname("tcp"), time.tzname[0], glob.glob("/etc/java-*/management"), open("/etc/hosts").read()]))`;
  const found = JSON.parse(await printedBy(["python3", "-c", script]));
  expect(found.pop()).not.toContain(hostname() === "localhost" ? "localdomain" : hostname());
  expect(found).toEqual(["nobody", ["/glovebox/workspace"], "nogroup", "127.0.0.1", "127.0.0.1", 443, 6, "UTC", []]);
});

jailTest("Java in a job compiles a program, and finds its user, its host and its security providers", async () => {
  const source = `public class Main { public static void main(String[] args) throws Exception {
    System.out.println(String.join(" ", System.getProperty("user.name"), System.getProperty("user.home"),
      java.net.InetAddress.getLocalHost().toString(), javax.crypto.Cipher.getInstance("AES").getAlgorithm()));
  } }`;
  const printed = await printedBy(["java", "Main.java"], { "Main.java": source });
  expect(printed).toBe("nobody /glovebox/workspace glovebox/127.0.0.1 AES\n");
});

jailTest(
  "a job has the certificate authorities and a working openssl, but not the host's certificates or settings",
  async () => {
    const script = `set -e; find /etc/ssl/certs ! -type d ! -name cacerts; wc -c </etc/ssl/openssl.cnf
    openssl req -x509 -newkey ed25519 -nodes -keyout key -subj /CN=mine | openssl x509 -noout -subject`;
    const printed = await printedBy(["sh", "-c", script]);
    expect(printed).toMatch(/^\/etc\/ssl\/certs\/ca-certificates.crt\n0\nsubject=CN ?= ?mine\n$/);
  },
);

test("of Java's folder in /etc, a job is shown the settings, and no key store, proxy or copy of one", async () => {
  const shown = ["jvm-amd64.cfg", "logging.properties", "security/java.security"];
  const hidden = ["net.properties", "net.properties.dpkg-old", "management/jmxremote.password", "security/server.jks"];
  const etc = folder(Object.fromEntries([...shown, ...hidden].map((name) => [`java-17/${name}`, ""])));
  expect((await javaSettings(etc)).map((path) => relative(`${etc}/java-17`, path)).sort()).toEqual(shown);
});
