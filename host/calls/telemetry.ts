// OpenTelemetry, for an application that has set up an SDK. It is given names, codes and times, and never a call's data.
import { createRequire } from "node:module";
import type * as Otel from "@opentelemetry/api";
import type { Route } from "../registry/plugin.ts";
import type { Supervisor } from "../supervisor/index.ts";

/** Where the API package keeps what an SDK registers. Until something is there, the package is not even loaded. */
const REGISTERED = Symbol.for("opentelemetry.js.api.1");
const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(?:-|$)/;
const SECONDS = [0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30];

let api: typeof Otel;

/** A call's span, or a request's. */
export class Trace {
  readonly #span: Otel.Span;
  readonly #context: Otel.Context;

  constructor(name: string, attributes: Otel.Attributes, parent: Otel.Context) {
    this.#span = api.trace.getTracer("glovebox").startSpan(name, { attributes }, parent);
    this.#context = api.trace.setSpan(parent, this.#span);
  }

  child(name: string, attributes: Otel.Attributes = {}): Trace {
    return new Trace(name, attributes, this.#context);
  }

  /** An error's message may quote a call's data, so only its code is given. */
  end(errorCode?: string): void {
    if (errorCode) this.#span.setAttribute("error.type", errorCode).setStatus({ code: api.SpanStatusCode.ERROR });
    this.#span.end();
  }
}

export interface MeasuredCall {
  trace: Trace;
  end(durationMs: number, errorCode: string | undefined): void;
}

export class Telemetry {
  readonly #supervisor: Supervisor;
  #instruments: (ReturnType<typeof instrument> & { provider: Otel.MeterProvider }) | undefined;

  constructor(supervisor: Supervisor) {
    this.#supervisor = supervisor;
  }

  /** Gives nothing where no SDK is set up. */
  begin(route: Route, tenantId: string | undefined, parent: Trace | string | undefined): MeasuredCall | undefined {
    if (!(REGISTERED in globalThis)) return undefined;
    api ??= createRequire(import.meta.url)("@opentelemetry/api");
    const { id, version } = route.plugin.manifest;
    const about = { "glovebox.plugin.id": id, "glovebox.capability": route.capability.id };
    const name = `call ${route.capability.id}`;
    const attributes = {
      ...about,
      "glovebox.plugin.version": version,
      ...(tenantId && { "glovebox.tenant.id": tenantId }),
    };
    const trace =
      parent instanceof Trace ? parent.child(name, attributes) : new Trace(name, attributes, contextOf(parent));
    return {
      trace,
      end: (durationMs, errorCode) => {
        trace.end(errorCode);
        const { calls, duration } = this.#current();
        // Tenants choose their plugins' names, and each name would be a series of its own.
        const labels = { ...(tenantId === undefined ? about : {}), ...(errorCode && { "error.type": errorCode }) };
        calls.add(1, labels);
        duration.record(durationMs / 1000, labels);
      },
    };
  }

  close(): void {
    this.#instruments?.stop();
  }

  /** An SDK for metrics may be set up later than the first call. */
  #current(): ReturnType<typeof instrument> {
    const provider = api.metrics.getMeterProvider();
    if (this.#instruments?.provider === provider) return this.#instruments;
    this.close();
    this.#instruments = { provider, ...instrument(provider.getMeter("glovebox"), this.#supervisor) };
    return this.#instruments;
  }
}

/** A `traceparent` that is not valid is ignored, as W3C Trace Context asks. */
function contextOf(traceparent = ""): Otel.Context {
  const [, traceId = "", spanId = "", flags = ""] = TRACEPARENT.exec(traceparent) ?? [];
  const remote = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  const active = api.context.active();
  return api.isSpanContextValid(remote) ? api.trace.setSpanContext(active, remote) : active;
}

function instrument(meter: Otel.Meter, supervisor: Supervisor) {
  const gauges = {
    queued: meter.createObservableGauge("glovebox.calls.queued", { unit: "{call}" }),
    processes: meter.createObservableGauge("glovebox.processes", { unit: "{process}" }),
    restarts: meter.createObservableCounter("glovebox.processes.restarts", { unit: "{process}" }),
    memoryBytes: meter.createObservableGauge("glovebox.memory.usage", { unit: "By" }),
  };
  const observe = (result: Otel.BatchObservableResult) => {
    for (const [name, value] of Object.entries(supervisor.state()))
      result.observe(gauges[name as keyof typeof gauges], value);
  };
  meter.addBatchObservableCallback(observe, Object.values(gauges));
  return {
    calls: meter.createCounter("glovebox.calls", { unit: "{call}" }),
    duration: meter.createHistogram("glovebox.call.duration", {
      unit: "s",
      advice: { explicitBucketBoundaries: SECONDS },
    }),
    stop: () => meter.removeBatchObservableCallback(observe, Object.values(gauges)),
  };
}
