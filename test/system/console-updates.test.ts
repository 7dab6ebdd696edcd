import { expect, test } from "vitest";
import { zipOf } from "../console/support.ts";
import { answer, BROKEN, FILES, ID, notebook, notesOf, release, serve } from "../plugins/support.ts";
import { pluginFiles } from "../support/kernel.ts";
import { visit } from "./console/browser.ts";

const KEEP = "The authority and the data";

async function operating(options = {}) {
  const visited = await visit(options);
  const { kernel, page, origin, button, decide } = visited;
  const choose = async ({ files }) =>
    page
      .locator("[type=file]")
      .setInputFiles({ name: "plugin.zip", mimeType: "application/zip", buffer: await zipOf(files) });
  return {
    ...visited,
    choose,
    show: () => page.goto(`${origin}/plugins/${ID}`),
    async install(source) {
      await page.goto(`${origin}/install`);
      await choose(source);
      await button("Install").click();
      await button("Remove").waitFor();
    },
    /** Agrees, once the dialog has said every sentence of the kernel's plan and nothing else. Gives them. */
    async agree(name, command) {
      const { effects } = await kernel.inspect.plan(ID, command);
      await decide(name, async (dialog) => {
        if (command.keepAuthority) await dialog.getByLabel(KEEP).check();
        await expect.poll(() => dialog.getByRole("listitem").allInnerTexts(), { timeout: 60_000 }).toEqual(effects);
      });
      return effects.join("\n");
    },
  };
}

/** 1.0.0 serves, with its grants and one note. */
async function withNotes() {
  const visited = await operating();
  const { kernel } = visited;
  const grant = async () => {
    for (const permission of FILES) await kernel.plugins.grant(ID, permission);
  };
  const write = async (note) => expect((await kernel.call("notes.write", { note })).error).toBeUndefined();
  await serve(kernel, notebook("1.0.0"));
  await grant();
  await write("first");
  return { ...visited, grant, write };
}

test("with a broken update waiting, a disabled plugin's old version is enabled again, and the update discarded", async () => {
  const { kernel, page, faults, see, button, install, agree, expectAccessible } = await withNotes();
  await install(notebook("1.1.0", { ...BROKEN, author: "Someone else" }));
  await see('1.1.0 names another author: "Someone else"');
  await agree("Disable", { command: "disable" });
  await button("Update").click();
  await button("Update", page.getByRole("dialog")).click();
  await page.getByRole("dialog").getByText("1.1.0 failed to load").waitFor();
  await page.keyboard.press("Escape");
  await expectAccessible();

  expect(await agree("Enable", { command: "enable", version: "1.0.0" })).toContain("1.1.0 goes on waiting");
  expect(await notesOf(kernel)).toEqual(["first"]);
  expect(await agree("Discard", { command: "discard" })).toContain("This erases 1.1.0");
  await page.getByText("Version 1.1.0 is waiting").waitFor({ state: "detached" });
  expect(await kernel.plugins.show(ID)).toMatchObject({ pending: null, versions: [{ version: "1.0.0" }] });
  expect(faults).toEqual([]);
});

test("each update gets the grants and data that its dialog named, and Roll back only goes back", async () => {
  const { kernel, page, faults, button, install, agree, grant, write } = await withNotes();
  const rollBack = async () => {
    await agree("Roll back", { command: "rollback" });
    await button("Roll back").waitFor({ state: "detached" });
    expect(await page.evaluate(() => document.activeElement.textContent)).toBe("Disable");
  };
  await install(notebook("1.1.0"));
  expect(await agree("Update", { command: "enable", keepAuthority: true })).toContain("the data that 1.0.0 stored");
  expect(await notesOf(kernel)).toEqual(["first"]);
  await rollBack();
  await write("second");

  await install(notebook("1.1.0"));
  expect(await agree("Update", { command: "enable" })).toMatch(/It has no grants.*starts with no stored data/s);
  expect(await notesOf(kernel)).toBe("PERMISSION_DENIED");
  await grant();
  expect(await notesOf(kernel)).toEqual([]);
  await write("newer");
  await rollBack();

  await install(notebook("1.1.0"));
  expect(await agree("Update", { command: "enable", keepAuthority: true })).toContain("set aside, not erased");
  expect(await notesOf(kernel)).toEqual(["first", "second"]);
  await rollBack();
  await install(notebook("1.1.0"));
  await agree("Update", { command: "enable" });
  expect(await notesOf(kernel)).toEqual(["newer"]);
  expect(faults).toEqual([]);
});

test("a grant for one user and a grant for everyone are each shown, and each is taken back alone", async () => {
  const { kernel, page, faults, show, decide, expectAccessible } = await operating({ api: { read: () => 1 } });
  await serve(
    kernel,
    release("1.0.0", { permissions: ["user_data_access"], api: ["read"] }, 'await ctx.api("read", {});'),
  );
  const answers = () => Promise.all(["ann", "bob"].map((userId) => answer(kernel, { userId })));
  const [everyone, ann] = ["for everyone", "for the user ann"].map((who) => `all that it declares, ${who}`);
  const listed = page.getByRole("list", { name: "Grants of user_data_access" }).locator("small");
  const expectListed = (...grants) => expect.poll(() => listed.allInnerTexts(), { timeout: 60_000 }).toEqual(grants);
  const grantAnn = () =>
    decide("Grant user_data_access", async (dialog) => {
      expect(await dialog.innerText()).toMatch(/does not narrow them\s+all that it declares, for everyone/);
      await dialog.getByLabel("Only for the user").fill("ann");
    });

  await show();
  await decide("Grant user_data_access");
  await expectListed(everyone);
  await grantAnn();
  await expectListed(everyone, ann);
  await expectAccessible();
  await decide(`Revoke user_data_access: ${ann}`);
  await expectListed(everyone);
  expect(await answers()).toEqual(["1.0.0", "1.0.0"]);

  await grantAnn();
  await decide(`Revoke user_data_access: ${everyone}`);
  await expectListed(ann);
  expect(await answers()).toEqual(["1.0.0", "PERMISSION_DENIED"]);
  expect(faults).toEqual([]);
});

test("when an update adds a host, the dialog says that the whole grant is withheld, and it can be granted first", async () => {
  const { kernel, page, faults, button, install, decide, agree, expectAccessible } = await operating();
  const reaching = (version, ...network) => release(version, { permissions: ["network_access"], network });
  await serve(kernel, reaching("1.0.0", "a.example"));
  await kernel.plugins.grant(ID, "network_access");
  await install(reaching("1.1.0", "a.example", "b.example"));
  await button("Update").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel(KEEP).check();
  await dialog
    .getByText(/whole grant of network_access is withheld, even for what it covers today.*b\.example/)
    .waitFor();
  expect(await dialog.innerText()).toContain("It has no grants");
  await expectAccessible();
  await button("Go back").click();

  await decide("Grant network_access for 1.1.0", (dialog) => dialog.getByLabel("Targets").fill("b.example"));
  expect(await kernel.plugins.show(ID)).toMatchObject({ version: "1.0.0", grants: [{ permission: "network_access" }] });
  const told = await agree("Update", { command: "enable", keepAuthority: true });
  expect(told).toContain("It has the grant of network_access (b.example, for everyone)");
  expect(await kernel.plugins.show(ID)).toMatchObject({ version: "1.1.0", grants: [{ targets: ["b.example"] }] });
  expect(faults).toEqual([]);
});

test("a yes is for the sentences on show, and a waiting version's grant is revoked from its card", async () => {
  const { kernel, page, button, install, decide } = await withNotes();
  await install(notebook("1.1.0"));
  await button("Update").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByText("It has no grants").waitFor();
  await kernel.plugins.grant(ID, "file_read", undefined, { version: "1.1.0" });
  await button("Update", dialog).click();
  await dialog.getByText("so nothing was done").waitFor();
  await button("Go back").click();
  await decide("Revoke file_read from every version");
  expect(await kernel.plugins.show(ID)).toMatchObject({ version: "1.0.0", pending: { grants: [] } });
});

test("each ZIP's card has its own refusal, before Install", async () => {
  const { kernel, page, faults, see, follow, button, choose } = await operating();
  const alerts = () => page.getByRole("alert").allInnerTexts();
  const card = (title) => page.getByRole("heading", { name: title }).waitFor();
  await serve(kernel, release("1.0.0"));
  await follow("Install a plugin");
  for (const [source, title, problem] of [
    [release("1.0.0", {}, "1;"), `${ID} 1.0.0`, "already installed with other content"],
    [notebook("1.1.0"), `${ID} 1.1.0`, "would break callers"],
    [{ files: pluginFiles("thief", { "eval.classification": "" }) }, "thief", "taken by the built-in plugin"],
  ]) {
    await choose(source);
    await card(title);
    expect([await alerts(), await button("Install").count()]).toEqual([[expect.stringContaining(problem)], 0]);
  }
  await choose({ files: pluginFiles("rival", { "echo.say": "" }) });
  await see("It can be installed, but not yet enabled");

  // Only a change after the review is left for Install to find.
  await choose(release("1.2.0"));
  await card(`${ID} 1.2.0`);
  await kernel.plugins.install(release("1.2.0", {}, "1;"));
  await button("Install").click();
  await see("already installed with other content");
  await choose(release("0.9.0"));
  await see("0.9.0 is a lower version than 1.0.0");
  expect([await alerts(), await button("Install").count(), faults]).toEqual([[], 1, []]);
});

test("a plugin that is removed and installed again shows none of its old calls, failures or refusals", async () => {
  const { kernel, page, faults, show, install, agree } = await operating();
  const figures = async () => (await page.locator(".figures").innerText()).replace(/\s+/g, " ");
  const expectFigures = (pattern) => expect.poll(figures, { timeout: 60_000 }).toMatch(pattern);
  await serve(kernel, notebook("1.0.0"));
  for (let call = 0; call < 2; call++) expect(await notesOf(kernel)).toBe("PERMISSION_DENIED");
  await show();
  await expectFigures(/Calls 2 Failures 2/i);
  await page.getByRole("cell", { name: "file_read" }).waitFor();
  expect(await agree("Remove", { command: "remove" })).toContain("This erases 1.0.0");

  await install(notebook("1.0.0"));
  await expectFigures(/Calls 0 Failures 0/i);
  expect(await page.getByRole("cell", { name: "file_read" }).count()).toBe(0);
  await kernel.plugins.enable(ID);
  await notesOf(kernel);
  await expectFigures(/Calls 1 Failures 1/i);
  expect((await kernel.plugins.list()).find(({ id }) => id === ID)).toMatchObject({ calls: 1, failures: 1 });
  expect(faults).toEqual([]);
});

test("the focus returns to the control however the keyboard closes the Enable dialog", async () => {
  const { kernel, page, faults, show, button } = await operating();
  const dialog = page.getByRole("dialog");
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  const closeWith = async (...keys) => {
    await page.keyboard.press("Enter");
    await dialog.getByText("1.0.0 takes calls").waitFor();
    for (const key of keys) await page.keyboard.press(key);
    await dialog.waitFor({ state: "detached" });
  };
  await kernel.plugins.install(release("1.0.0"));
  await show();
  await button("Enable").focus();
  for (const key of ["Escape", "Enter"]) {
    await closeWith(key);
    expect(await focused()).toBe("Enable");
  }
  await closeWith("Tab", "Enter");
  await button("Disable").waitFor();
  expect([await focused(), await answer(kernel), faults]).toEqual(["Disable", "1.0.0", []]);
});

test("a dialog opens again when its button is pressed the moment that it closes", async () => {
  const { kernel, page, faults, show, button } = await operating();
  await kernel.plugins.install(release("1.0.0"));
  await show();
  await button("Enable").click();
  await page.getByRole("dialog").getByText("1.0.0 takes calls").waitFor();
  const isOpen = await page.evaluate(async () => {
    const dialog = document.querySelector("dialog");
    const closed = new Promise((resolve) => dialog.addEventListener("close", () => setTimeout(resolve)));
    dialog.close();
    dialog.previousElementSibling.click();
    await closed;
    return document.querySelector("dialog")?.open;
  });
  expect(isOpen).toBe(true);
  await page.getByRole("dialog").locator("[type=submit]").click();
  await button("Disable").waitFor();
  expect(faults).toEqual([]);
});
