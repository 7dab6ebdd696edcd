import { expect, test } from "vitest";
import { misses, QUERIES, TOOLS, writePlugins } from "../../bench/select/catalogue.mjs";
import { folder } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";

const tool = (id, description, more, fields) =>
  plugin(`acme.${id}`, { [id]: { body: "", description, ...fields } }, more);

async function searcher(plugins) {
  const kernel = await open({ plugins, engine: false });
  const find = async (query, options) => (await kernel.select(query, options)).map(({ capability }) => capability);
  return { kernel, find };
}

test("the right tool is in the top three for 90% of the model-labelled queries", async () => {
  const { kernel } = await searcher([writePlugins(folder(), TOOLS)]);
  expect([kernel.tools("mcp").length, QUERIES.length]).toEqual([100, 50]);
  expect((await misses(kernel, 3)).length).toBeLessThanOrEqual(5);
});

test("names, aliases, tags, descriptions and use cases are searched, and no match gives nothing", async () => {
  const { find } = await searcher([
    tool("getWeather", "Tells of the sky."),
    tool("aliased", "Old.", {}, { aliases: ["legacy_lookup"] }),
    tool("tagged", "Plain.", { tags: ["finance"] }),
    tool("useful", "Plain.", { use_cases: ["Translating letters"] }),
    tool("named", "Plain.", { name: "Walrus", description: "Counts herds." }),
  ]);
  const wanted = { WEATHER: "getWeather", getweather: "getWeather", sky: "getWeather", lookup: "aliased" };
  Object.assign(wanted, { finances: "tagged", "translate a letter": "useful", walrus: "named", herd: "named" });
  for (const [query, id] of Object.entries(wanted)) expect([query, await find(query)]).toEqual([query, [id]]);
  for (const query of ["", " ?! ", "volcano", "of the", "constructor __proto__"]) expect(await find(query)).toEqual([]);
});

test("a query in any script finds its tool", async () => {
  const cases = {
    zh: ["查询城市的天气预报", "明天天气怎么样"],
    ja: ["文章を英語に翻訳します", "これを翻訳して"],
    ko: ["환율을 계산합니다", "오늘 환율"],
    th: ["ค้นหาร้านอาหารใกล้เคียง", "อยากกินอาหาร"],
    ru: ["Показывает погоду в городе", "ПОГОДА"],
    el: ["Μετάφραση κειμένου", "μεταφραση"],
    ar: ["تَرْجَمَة النصوص", "ترجمة"],
    hi: ["मौसम की जानकारी", "आज का मौसम"],
    fr: ["Résumé d’un café", "resume"],
    mixed: ["读取PDF文件", "ｐｄｆ"],
  };
  const { find } = await searcher(Object.entries(cases).map(([id, [description]]) => tool(id, description)));
  for (const [id, [, query]] of Object.entries(cases)) expect([query, await find(query)]).toEqual([query, [id]]);
});

test("maxCost and topK narrow, priority breaks ties, and a deprecated plugin ranks last", async () => {
  const { kernel, find } = await searcher([
    { path: tool("maps", "Maps maps.", { deprecated: "Use b." }), config: { priority: 1000 } },
    tool("b", "Draws maps.", { cost_tier: "cheap" }),
    { path: tool("c", "Draws maps.", { cost_tier: "expensive" }), config: { priority: 100 } },
    { path: tool("d", "Draws maps."), config: { priority: 10 } },
  ]);
  expect(await find("maps")).toEqual(["c", "b", "d", "maps"]);
  expect(await find("maps", { maxCost: "cheap", topK: 2 })).toEqual(["b", "d"]);
  expect(await find("maps", { maxCost: "free" })).toEqual(["d", "maps"]);
  for (const options of [{ maxCost: "low" }, { topK: -1 }, { topK: 1.5 }, { top_k: 1 }]) {
    await expect(kernel.select("maps", options)).rejects.toMatchObject({ code: "INVALID_INPUT" });
  }
});

test("select and tools follow what another kernel enables, upgrades and disables", async () => {
  const { kernel, find } = await searcher([]);
  const operator = await open({ dataDir: kernel.dataDir });
  const state = async () => [await find("glaciers"), await find("volcanoes"), kernel.tools("mcp").length];
  await operator.plugins.install(tool("earth", "Measures glaciers."));
  expect(await state()).toEqual([[], [], 0]);
  await operator.plugins.enable("acme.earth");
  expect(await state()).toEqual([["earth"], [], 1]);
  await operator.plugins.install(tool("earth", "Measures volcanoes.", { version: "1.1.0" }));
  await operator.plugins.enable("acme.earth");
  expect(await state()).toEqual([[], ["earth"], 1]);
  await operator.plugins.disable("acme.earth");
  expect(await state()).toEqual([[], [], 0]);
});

test("long use cases are not multiplied by a plugin's many capabilities", async () => {
  const handlers = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`c${index}`, ""]));
  const { kernel, find } = await searcher([
    plugin("acme.wide", handlers, { use_cases: ["Glaciers", "x".repeat(2e5)] }),
  ]);
  expect(JSON.stringify(kernel.tools("anthropic")).length).toBeLessThan(2e6);
  expect(await find("glacier")).toHaveLength(5);
});
