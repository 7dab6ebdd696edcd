import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import axe from "axe-core";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { CLI, open } from "../../support/kernel.ts";

const QUIET = [
  ...["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"],
  ...["--disable-component-update", "--disable-sync"],
];

let browser: Browser;
beforeAll(async () => {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((dir) => [join(dir, "chromium"), join(dir, "chromium-browser")])
    .find(existsSync);
  if (!executablePath) throw new Error("These tests need chromium on PATH. On Debian: apt-get install chromium");
  browser = await chromium.launch({ executablePath, args: QUIET });
});
afterAll(() => browser?.close());

/** The built command's console, a browser at its address, and a second kernel on the same data folder. */
export async function visit(options = {}, env = {}) {
  const kernel = await open(options);
  const stdio = ["ignore", "pipe", "ignore"];
  const server = spawn(process.execPath, [CLI, "console", "--data-dir", kernel.dataDir], {
    stdio,
    env: { ...process.env, ...env },
  });
  const exited = once(server, "exit");
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  onTestFinished(async () => {
    await context.close();
    server.kill();
    expect(await exited).toEqual([0, null]);
  });
  const [url] = await once(createInterface(server.stdout), "line");
  const { origin } = new URL(url);

  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  /** Thrown errors, breaches of the content security policy, and requests to anywhere else. */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (sent) => sent.url().startsWith(`${origin}/`) || faults.push(sent.url()));
  await page.goto(url);
  await page.getByRole("heading", { name: "Built in" }).waitFor();

  const button = (name, within = page) => within.getByRole("button", { name, exact: true });
  return {
    ...{ kernel, page, context, url, origin, faults, button },
    see: (text) => page.getByText(text).first().waitFor(),
    follow: (name) => page.getByRole("link", { name }).first().click(),
    /** Presses a button, lets `inside` look at its dialog, and agrees. */
    async decide(name, inside = async () => {}) {
      await button(name).click();
      const dialog = page.getByRole("dialog");
      await inside(dialog);
      await dialog.locator("[type=submit]").click();
      await dialog.waitFor({ state: "detached" });
    },
    /** Narrow and dark, then wide and light. */
    async expectAccessible() {
      await page.evaluate(axe.source);
      for (const [colorScheme, width] of [
        ["dark", 375],
        ["light", 1280],
      ]) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize({ width, height: 800 });
        const { violations, passes } = await page.evaluate("axe.run({ preload: false })");
        const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
        expect(found, `${page.url()} at ${width}`).toEqual([]);
        expect(passes.length).toBeGreaterThan(5);
        expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
      }
    },
  };
}
