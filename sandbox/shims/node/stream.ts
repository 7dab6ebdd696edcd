// Node's own streams, as the `readable-stream` package, which leaves out the bridges to web streams.
import type { Emitter } from "./events.ts";

export type Done = (error?: unknown) => void;

export interface NodeStream extends Emitter, AsyncIterable<unknown> {
  destroyed: boolean;
  writableEnded: boolean;
  read(size?: number): unknown;
  resume(): this;
  once(name: string, listener: (...args: unknown[]) => void): this;
  push(chunk: unknown): boolean;
  write(chunk: unknown, done?: Done): boolean;
  end(done?: Done): this;
  destroy(error?: unknown): this;
}

interface StreamClass<Prototype = NodeStream> {
  new (options?: object): NodeStream;
  (this: object, options?: object): void;
  prototype: Prototype;
}

const Stream = require<
  Record<"Readable" | "Writable" | "Duplex", StreamClass> & {
    Transform: StreamClass<NodeStream & { _read(size: number): void }>;
    finished(stream: NodeStream, options: object, done: Done): void;
  }
>("readable-stream/lib/stream.js");

function readsFrom(source: ReadableStream) {
  const reader = source.getReader();
  return {
    read(this: NodeStream) {
      reader.read().then(
        ({ done, value }) => this.push(done ? null : value),
        (error) => this.destroy(error),
      );
    },
    stop: (error: unknown) => reader.cancel(error),
  };
}

function writesTo(sink: WritableStream) {
  const writer = sink.getWriter();
  return {
    write: (chunk: unknown, _encoding: string, done: Done) => void writer.write(chunk).then(() => done(), done),
    final: (done: Done) => void writer.close().then(() => done(), done),
    stop: (error: unknown) => writer.abort(error),
  };
}

function fromWeb(Class: StreamClass, options: object | undefined, ...sides: { stop(error: unknown): Promise<void> }[]) {
  const destroy = (error: unknown, done: Done) =>
    void Promise.allSettled(sides.map((side) => side.stop(error))).then(() => done(error));
  return new Class(Object.assign({ ...options, destroy }, ...sides));
}

function readableToWeb(source: NodeStream): ReadableStream {
  const chunks = source[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value instanceof Uint8Array ? new Uint8Array(value) : value);
    },
    cancel: () => void source.destroy(),
  });
}

function writableToWeb(sink: NodeStream): WritableStream {
  const settle = (start: (done: Done) => void) =>
    new Promise<void>((resolve, reject) => start((error) => (error ? reject(error) : resolve())));
  return new WritableStream({
    start: (controller) => Stream.finished(sink, { readable: false }, (error) => error && controller.error(error)),
    write: (chunk) => settle((done) => sink.write(chunk, done)),
    close: () => settle((done) => sink.end(done)),
    abort: (reason) => void sink.destroy(reason),
  });
}

Object.assign(Stream.Readable, {
  fromWeb: (source: ReadableStream, options?: object) => fromWeb(Stream.Readable, options, readsFrom(source)),
  toWeb: readableToWeb,
});
Object.assign(Stream.Writable, {
  fromWeb: (sink: WritableStream, options?: object) => fromWeb(Stream.Writable, options, writesTo(sink)),
  toWeb: writableToWeb,
});
Object.assign(Stream.Duplex, {
  fromWeb: (pair: ReadableWritablePair, options?: object) =>
    fromWeb(Stream.Duplex, options, readsFrom(pair.readable), writesTo(pair.writable)),
  toWeb: (duplex: NodeStream) => ({ readable: readableToWeb(duplex), writable: writableToWeb(duplex) }),
});

export default Stream;
