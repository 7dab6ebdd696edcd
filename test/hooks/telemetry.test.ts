import { context, metrics, propagation, trace } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, onTestFinished, test } from "vitest";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

test("an OpenTelemetry SDK gets a span for each call, request and nested call, and metrics, with none of their data", async () => {
  const [exporter, reader] = [new InMemorySpanExporter(), new Reader()];
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => {
    for (const each of [trace, metrics, context, propagation]) each.disable();
  });
  const handlers = {
    outer: { body: 'await ctx.api("note", inputs); await ctx.call("inner");', input_schema: { text: "string" } },
    inner: 'throw new Error("canary");',
    crash: "for (const kept = []; ; ) kept.push(Buffer.alloc(1e7, 1));",
  };
  const permissions = ["user_data_access", "plugin_call"];
  const path = plugin("acme.a", handlers, { runtime: "worker", permissions, api: ["note"], calls: ["inner"] });
  const kernel = await open({ api: { note: () => "canary" }, plugins: [{ path, grants: permissions }] });
  await kernel.tenants.set("red", { plugins: ["acme.a"] });

  await trace.getTracer("app").startActiveSpan("request", async (span) => {
    await kernel.tenant("red").call("outer", { text: "canary" }, { userId: "canary" });
    span.end();
  });
  const spans = exporter.getFinishedSpans();
  const nameOf = (id) => spans.find((each) => each.spanContext().spanId === id)?.name;
  expect(
    spans.map((each) => [each.name, nameOf(each.parentSpanContext?.spanId), each.attributes["error.type"]]),
  ).toEqual([
    ["api.call", "call outer", undefined],
    ["call inner", "call outer", "PLUGIN_THREW"],
    ["plugin.call", "call outer", undefined],
    ["call outer", "request", undefined],
    ["request", undefined, undefined],
  ]);
  expect(spans[3].attributes).toMatchObject({ "glovebox.plugin.id": "acme.a", "glovebox.tenant.id": "red" });

  const [traceId, spanId] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
  await kernel.call("crash", {}, { traceparent: `00-${traceId}-${spanId}-01` });
  expect(spans.at(-1).parentSpanContext).toMatchObject({ traceId, spanId });
  await kernel.call("inner", {}, { traceparent: "nonsense" });
  expect(spans.at(-1)).toMatchObject({ name: "call inner", parentSpanContext: undefined });

  const measured = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
  const sums = Object.fromEntries(
    measured.map(({ descriptor, dataPoints }) => [
      descriptor.name,
      dataPoints.reduce((sum, { value }) => sum + (value.count ?? value), 0),
    ]),
  );
  expect(sums).toMatchObject({ "glovebox.calls": 4, "glovebox.call.duration": 4, "glovebox.calls.queued": 0 });
  expect([sums["glovebox.processes.restarts"], sums["glovebox.memory.usage"] > 0]).toEqual([1, true]);
  const told = [spans.map(({ name, attributes, status, events }) => [name, attributes, status, events]), measured];
  expect(JSON.stringify(told)).not.toContain("canary");
});

test("an evaluator's requests and its own failure code are in no span", async () => {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  onTestFinished(() => {
    for (const each of [trace, context, propagation]) each.disable();
  });
  // It would spell the label out in how many requests it makes, and in how it fails.
  const judge = `const label = await ctx.evaluation.targets.labels.text();
    for (let n = 0; n < Number(label); n++) await ctx.artifactGraph().catch(() => {});
    if (label === "3") throw new Error("three");
    return { metrics: { score: Infinity } };`;
  const path = plugin("acme.judge", { judge: { body: judge, metrics: ["score"] } }, EVALUATOR);
  const kernel = await open({
    plugins: [{ path, trust: true }, plugin("acme.plain", { plain: "await ctx.artifactGraph();" })],
  });
  const spansOf = async (...call) => {
    exporter.reset();
    await kernel.call(...call);
    return exporter.getFinishedSpans().map(({ name, attributes }) => [name, attributes["error.type"]]);
  };
  expect(await spansOf("plain")).toHaveLength(2);
  for (const id of ["1", "3"]) {
    await kernel.evaluations.create({ id, evaluator: "judge", targets: { labels: { name: "l", content: id } } });
    expect(await spansOf("judge", { evaluation_id: id })).toEqual([["call judge", "EVALUATION_FAILED"]]);
  }
});
