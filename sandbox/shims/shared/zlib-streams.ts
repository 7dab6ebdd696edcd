import Stream, { type Done, type NodeStream } from "../node/stream.ts";
import { bufferOf } from "./buffers.ts";
import { type Bytes, concat, viewOf } from "./bytes.ts";
import { Codec, finishFlushOf, NO_FLUSH } from "./codec.ts";

interface Options {
  chunkSize?: number;
  flush?: number;
  finishFlush?: number;
}

// Packages that inflate in step reach for the underscored names, so they are as in Node.
interface ZlibStream extends NodeStream {
  bytesWritten: number;
  _chunkSize: number;
  _defaultFlushFlag: number;
  _finishFlushFlag: number;
  _writeState: Uint32Array;
  [CODEC]: Codec;
  /** Goes on with output that was held back until the reader wants more. */
  [RESUME]?: () => void;
}

const CODEC = Symbol("codec");
const RESUME = Symbol("resume");
const NOTHING = new Uint8Array(0);

/** Empty chunks that stand for `flush()`, so that it keeps its place among the writes. */
const flushes = new WeakMap<object, number>();

function pump(stream: ZlibStream, flush: number, input: Bytes, done: Done): void {
  const outputs = stream[CODEC].run(flush, input, stream._chunkSize);
  const resume = () => {
    stream[RESUME] = undefined;
    for (;;) {
      if (stream.destroyed) return done();
      let next: IteratorResult<Bytes, number>;
      try {
        next = outputs.next();
      } catch (error) {
        return done(error);
      }
      if (next.done) {
        stream.bytesWritten += input.length - next.value;
        if (next.value > 0) stream.push(null);
        return done();
      }
      if (!stream.push(bufferOf(next.value))) {
        stream[RESUME] = resume;
        return;
      }
    }
  };
  // As in Node, output never arrives during the write that caused it.
  queueMicrotask(resume);
}

function handleOf(stream: ZlibStream) {
  return {
    close: () => stream[CODEC].close(),
    writeSync(
      flush: number,
      input: Bytes,
      inStart: number,
      inLength: number,
      target: Bytes,
      start: number,
      room: number,
    ) {
      let rest = viewOf(input).subarray(inStart, inStart + inLength);
      let written = 0;
      for (let more = true; more; ) {
        const { output, used } = stream[CODEC].step(flush, rest, room - written);
        target.set(output, start + written);
        written += output.length;
        rest = rest.subarray(used);
        more = written < room && rest.length > 0 && used > 0;
      }
      stream._writeState.set([room - written, rest.length]);
    },
  };
}

const methods = {
  _transform(this: ZlibStream, chunk: Bytes, _encoding: string, done: Done) {
    pump(this, flushes.get(chunk) ?? this._defaultFlushFlag, viewOf(chunk), done);
  },
  _flush(this: ZlibStream, done: Done) {
    pump(this, this._finishFlushFlag, NOTHING, done);
  },
  _read(this: ZlibStream, size: number) {
    const resume = this[RESUME];
    this[RESUME] = undefined;
    if (resume) queueMicrotask(resume);
    else Stream.Transform.prototype._read.call(this, size);
  },
  _destroy(this: ZlibStream, error: unknown, done: Done) {
    this[CODEC].close();
    done(error);
  },
  _processChunk(this: ZlibStream, chunk: Bytes, flush: number) {
    return bufferOf(concat([...this[CODEC].run(flush, viewOf(chunk))]));
  },
  flush(this: ZlibStream, kind?: number | Done, callback?: Done) {
    const done = typeof kind === "function" ? kind : callback;
    if (this.writableEnded) return done && queueMicrotask(done);
    const marker = bufferOf(new Uint8Array(0));
    // zlib's full flush, or the only flush that the others have: in each, the value before the finish.
    flushes.set(marker, typeof kind === "number" ? kind : this._finishFlushFlag - 1);
    this.write(marker, done);
  },
  close(this: ZlibStream, done?: Done) {
    if (done) Stream.finished(this, {}, () => done());
    this.destroy();
  },
};

function define(mode: string) {
  // A function, since packages extend it with `call`.
  function Zlib(this: ZlibStream | undefined, options: Options = {}): ZlibStream {
    const stream: ZlibStream = this instanceof Zlib ? (this as ZlibStream) : Object.create(Zlib.prototype);
    Stream.Transform.call(stream, { ...options, flush: undefined, encoding: undefined, objectMode: false });
    const { chunkSize = 16 * 1024, flush = NO_FLUSH, finishFlush = finishFlushOf(mode) } = options ?? {};
    return Object.assign(stream, {
      [CODEC]: new Codec(mode, options ?? {}),
      bytesWritten: 0,
      _handle: handleOf(stream),
      _writeState: new Uint32Array(2),
      _outBuffer: bufferOf(new Uint8Array(chunkSize)),
      _outOffset: 0,
      _chunkSize: chunkSize,
      _defaultFlushFlag: flush,
      _finishFlushFlag: finishFlush,
    });
  }
  Object.setPrototypeOf(Object.assign(Zlib.prototype, methods), Stream.Transform.prototype);
  return Object.defineProperty(Zlib, "name", { value: mode });
}

const classes = new Map<string, ReturnType<typeof define>>();

/** `zlib.Gzip` and its kin. */
export function streamClass(mode: string): (this: undefined, options?: object) => unknown {
  const known = classes.get(mode) ?? define(mode);
  classes.set(mode, known);
  return known;
}
