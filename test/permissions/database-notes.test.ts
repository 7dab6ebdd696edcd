import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";
import { open } from "../support/kernel.ts";

test("the notes example keeps each user's notes, and finds them by word or by spelling", async () => {
  const path = join(ROOT, "examples", "notes");
  const kernel = await open({ plugins: [{ path, grants: ["database_access", "vector_store"] }] });
  const titles = async (action, inputs, userId = "ada") => {
    const { error, observations } = await kernel.call(`notes.${action}`, inputs, { userId });
    expect(error).toBeUndefined();
    return observations.notes?.map(({ title }) => title);
  };
  await titles("save", { title: "Trip", text: "Pack an umbrella" });
  await titles("save", { title: "Dinner", text: "The restaurant's café opens at six" });
  await titles("save", { title: "Trip", text: "Renew the passport before booking flights" });

  expect(await titles("list")).toEqual(["Trip", "Dinner"]);
  expect(await titles("search", { query: 'flight" NOT (' })).toEqual(["Trip"]);
  expect(await titles("search", { query: "restaraunt" })).toEqual(["Dinner"]);
  for (const query of ["umbrella", "?!"]) expect(await titles("search", { query })).toEqual([]);
  expect(await titles("search", { query: "passport" }, "bo")).toEqual([]);

  await titles("delete", { title: "Trip" });
  expect(await titles("search", { query: "passport" })).toEqual([]);
  expect((await kernel.call("notes.delete", { title: "Trip" }, { userId: "ada" })).error.pluginCode).toBe("NO_NOTE");
});
