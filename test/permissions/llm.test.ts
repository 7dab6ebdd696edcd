import { once } from "node:events";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { folder } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import { MODEL_KEY, modelServer } from "../support/model-server.ts";
import { permissionMatrix, resolvers } from "../support/permissions.ts";
import { serve } from "../support/server.ts";

const HELLO = '{ messages: [{ role: "user", content: "Hi" }] }';
const ASK = `return { observations: await ctx.llm.complete(${HELLO}) };`;

let warn: ReturnType<typeof vi.spyOn>;
beforeEach(() => {
  warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
});
afterEach(() => {
  warn.mockRestore();
  vi.unstubAllEnvs();
});

permissionMatrix("llm_call", async () => {
  const { llm, requests } = await modelServer(["Hello."]);
  const body = `return (await ctx.llm.complete(${HELLO})).text;`;
  const python = 'return (await ctx.llm.complete([{"role": "user", "content": "Hi"}], max_tokens=9)).text';
  return { kernel: { llm: llm() }, body, python, gives: "Hello.", uses: () => requests.length };
});

async function asker(options, ask = ASK) {
  const path = plugin("acme.ask", { ask }, { permissions: ["llm_call"] });
  const kernel = await open({ ...options, plugins: [{ path, grants: ["llm_call"] }] });
  return (callOptions) => kernel.call("ask", {}, callOptions);
}

describe.each(["openai", "anthropic"])("with %s's format", (provider) => {
  test("the kernel caps the answer, and counts tokens and cost whatever the plugin claims", async () => {
    const { llm, requests } = await modelServer([
      { text: "Cut", inputTokens: 300, outputTokens: 50, finish: "length" },
    ]);
    const call = await asker(
      { llm: llm(provider, { inputUsdPerMillion: 2, outputUsdPerMillion: 8 }) },
      `
      const messages = [{ role: "system", content: "Be brief." }, { role: "user", content: "Hi" }];
      await ctx.llm.complete({ messages, maxTokens: 20, temperature: 0, stop: ["END"] });
      const observations = await ctx.llm.complete({ messages, maxTokens: 9999 });
      return { observations, resourceUsage: { llm_tokens: 0, cost_usd: 0 } };`,
    );
    const { observations, resourceUsage } = await call({ maxTokens: 50 });
    const usage = { inputTokens: 300, outputTokens: 50, totalTokens: 350 };
    expect(observations).toEqual({ text: "Cut", usage, finishReason: "length" });
    expect(resourceUsage).toEqual({ llm_tokens: 700, cost_usd: expect.closeTo(0.002, 9) });
    expect(requests.map(({ body }) => body.max_tokens)).toEqual([20, 50]);
    const [{ body }] = requests;
    expect([body.system ?? body.messages[0].content, body.stop ?? body.stop_sequences]).toEqual(["Be brief.", ["END"]]);
  });

  test("a rate limit or an overload is tried again, three times in all", async () => {
    const [limited, overloaded] = [429, 529].map((status) => ({ status, retryAfter: 0 }));
    const { llm, requests } = await modelServer([limited, overloaded, "At last.", limited]);
    const call = await asker({ llm: llm(provider) });
    expect(await call()).toMatchObject({ observations: { text: "At last." }, resourceUsage: { llm_tokens: 18 } });
    expect(await call()).toMatchObject({ error: { code: "LIMIT_EXCEEDED" } });
    expect(requests).toHaveLength(6);
  });

  test("neither the key nor the provider's error text reaches the plugin", async () => {
    const message = `account-42 used ${MODEL_KEY}`;
    const errors = [400, 401, 404, 500].map((status) => ({ status, message, retryAfter: 3600 }));
    const { llm } = await modelServer([...errors, { raw: message }, { raw: "{}" }, MODEL_KEY]);
    const call = await asker({ llm: llm(provider) });
    const results = [];
    for (let round = 0; round < 7; round++) results.push(await call({ userId: `u${round}` }));
    expect(results.map(({ error }) => error?.code)).toEqual([
      "INVALID_INPUT",
      ...Array(5).fill("UNAVAILABLE"),
      undefined,
    ]);
    expect(JSON.stringify(results)).not.toMatch(/account-42|sk-test/);
    const told = warn.mock.calls.join("\n");
    expect(told).toContain("account-42");
    expect(told).not.toContain(MODEL_KEY);
  });

  test("the key does not follow a redirect", async () => {
    const elsewhere = await serve((_, response) => response.end());
    const { url, requests } = await serve((_, response) => response.writeHead(307, { location: elsewhere.url }).end());
    const call = await asker({ llm: { provider, model: "m", baseUrl: url, apiKey: MODEL_KEY } });
    expect((await call()).error.code).toBe("UNAVAILABLE");
    expect([requests.length, elsewhere.requests.length]).toEqual([1, 0]);
  });

  test("the provider's usual key goes to another address only when it is named", async () => {
    const apiKeyEnv = `${provider.toUpperCase()}_API_KEY`;
    vi.stubEnv(apiKeyEnv, MODEL_KEY);
    const { llm, requests } = await modelServer();
    await (await asker({ llm: llm(provider, { apiKey: undefined }) }))();
    expect(JSON.stringify(requests[0].headers)).not.toContain(MODEL_KEY);
    expect((await (await asker({ llm: llm(provider, { apiKey: undefined, apiKeyEnv }) }))()).success).toBe(true);
  });

  test("no header from the clients' own variables is sent", async () => {
    const headers = "x-gateway-key: canary\nauthorization: Bearer canary\nx-api-key: canary";
    vi.stubEnv(`${provider.toUpperCase()}_CUSTOM_HEADERS`, headers);
    for (const name of ["OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN"]) vi.stubEnv(name, "canary");
    const { llm, requests } = await modelServer();
    expect((await (await asker({ llm: llm(provider) }))()).success).toBe(true);
    expect(JSON.stringify(requests[0].headers)).not.toContain("canary");
  });

  test("a connection that is reset or closed is tried again", async () => {
    const endings = ["resetAndDestroy", "destroy"];
    const { llm, requests } = await modelServer((_, { socket }) =>
      endings.length > 0 ? new Promise(() => socket[endings.shift()]()) : "At last.",
    );
    expect((await (await asker({ llm: llm(provider) }))()).observations.text).toBe("At last.");
    expect(requests).toHaveLength(3);
  });

  test("an answer that outlasts undici's headersTimeout arrives, and is charged", async () => {
    const usual = getGlobalDispatcher();
    onTestFinished(() => setGlobalDispatcher(usual));
    setGlobalDispatcher(new Agent({ headersTimeout: 1 }));
    const silent = await serve(() => {});
    // The model answers only once a later, plain request has timed out.
    const { llm } = await modelServer(() => fetch(silent.url).catch(({ cause }) => cause.code));
    expect(await (await asker({ llm: llm(provider) }))()).toMatchObject({
      observations: { text: "UND_ERR_HEADERS_TIMEOUT" },
      resourceUsage: { llm_tokens: 18 },
    });
  });

  test("a request ends with its call, and is charged all the same", async () => {
    const asked = resolvers();
    const { llm } = await modelServer((_, response) => new Promise(() => asked.resolve(response)));
    const controller = new AbortController();
    const calling = (await asker({ llm: llm(provider) }))({ signal: controller.signal, maxTokens: 100 });
    const closed = once(await asked.promise, "close");
    controller.abort();
    await closed;
    expect((await calling).resourceUsage.llm_tokens).toBeGreaterThan(100);
  });
});

test.each([
  [{ llmTokensPerCall: 5_000 }, "limits.llmTokensPerCall"],
  [{ llmRequestsPerCall: 2 }, "limits.llmRequestsPerCall"],
])("many requests at once cannot pass %o", async (limits, name) => {
  const { llm, requests } = await modelServer([{ text: "Long", outputTokens: 2048 }]);
  const call = await asker(
    { llm: llm(), limits },
    `
    const all = await Promise.allSettled(Array.from({ length: 9 }, () => ctx.llm.complete(${HELLO})));
    throw all.findLast(({ reason }) => reason).reason;`,
  );
  expect((await call()).error.message).toContain(name);
  expect(requests).toHaveLength(2);
});

test("compatible servers' replies are read, charged in full, and fail where they say so", async () => {
  const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 };
  const reasoning = (tokens) => ({ completion_tokens_details: { reasoning_tokens: tokens } });
  const reply = (choice, more) => ({
    choices: [{ message: { content: "Hi" }, finish_reason: "stop", ...choice }],
    usage: { ...usage, ...more },
  });
  const parts = [
    { type: "thinking", thinking: [] },
    { type: "text", text: "H" },
    { type: "text", text: "i" },
  ];
  const cases = [
    [reply({}, reasoning(3)), "Hi", 15],
    [reply({}, { ...reasoning(3), total_tokens: 18 }), "Hi", 18],
    [reply({}, { ...reasoning(90), total_tokens: undefined }), "Hi", 105],
    [reply({ message: { content: parts } }), "Hi", 15],
    [reply({ finish_reason: "error" }), "UNAVAILABLE", 15],
    [reply({ finish_reason: "abort" }), "UNAVAILABLE", 15],
    [{ ...reply(), error: { message: "It broke." } }, "UNAVAILABLE", 15],
    [{ error: { code: 429, message: `Slow down, ${MODEL_KEY}.` } }, "LIMIT_EXCEEDED", 0],
  ];
  const { llm } = await modelServer(cases.map(([body]) => ({ raw: JSON.stringify(body) })));
  const call = await asker({ llm: llm() });
  for (const [at, [, ...expected]] of cases.entries()) {
    const { observations, error, resourceUsage } = await call({ userId: `u${at}` });
    expect([at, error?.code ?? observations.text, resourceUsage.llm_tokens ?? 0]).toEqual([at, ...expected]);
  }
  expect(warn.mock.calls.join()).toContain("Slow down");
  expect(warn.mock.calls.join()).not.toContain(MODEL_KEY);
});

test("a plugin cannot choose the model", async () => {
  const { llm, requests } = await modelServer();
  const call = await asker({ llm: llm() }, `await ctx.llm.complete({ ...${HELLO}, model: "dearest" });`);
  expect([(await call()).error.code, requests.length]).toEqual(["INVALID_INPUT", 0]);
});

test("with no model the error says how to set one, and config.yaml sets one", async () => {
  expect((await (await asker({}))()).error.message).toContain("config.yaml");
  const { url } = await modelServer();
  const config = `llm: { provider: anthropic, model: m, base_url: "${url}", api_key: ${MODEL_KEY} }`;
  expect((await (await asker({ dataDir: folder({ "config.yaml": config }) }))()).observations.text).toBe("Hello.");
});

test.each([
  [{ provider: "openai", model: "m", baseURL: "x" }, 'Did you mean "baseUrl"?'],
  [{ provider: "openai" }, "llm.model"],
  [{ provider: "openai", model: "m", baseUrl: "localhost:11434" }, "llm.baseUrl"],
])("the llm option %o is refused", async (llm, words) => {
  await expect(open({ llm })).rejects.toThrow(words);
});
