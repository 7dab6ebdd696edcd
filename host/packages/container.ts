import { z } from "zod";
import { boundedJson } from "./refusal.ts";

/** Glovebox's own files: a line that names the kind, a line of JSON, and then raw parts. */
export interface Container<Header> {
  header: Header;
  parts: Buffer[];
}

export type ContainerKind = "bundle" | "snapshot" | "cache";

const markOf = (kind: ContainerKind) => Buffer.from(`glovebox ${kind} 1\n`);

export function isContainer(kind: ContainerKind, bytes: Uint8Array): boolean {
  const mark = markOf(kind);
  return mark.equals(bytes.subarray(0, mark.length));
}

export function writeContainer(kind: ContainerKind, header: unknown, parts: Uint8Array[]): Buffer {
  const line = `${JSON.stringify([header, parts.map(({ length }) => length)])}\n`;
  return Buffer.concat([markOf(kind), Buffer.from(line), ...parts]);
}

/** Nothing where the bytes are not a whole container of that kind. The parts are views of `bytes`. */
export function readContainer(kind: ContainerKind, bytes: Buffer): Container<unknown> | undefined {
  if (!isContainer(kind, bytes)) return undefined;
  const start = markOf(kind).length;
  let offset = bytes.indexOf("\n", start) + 1;
  try {
    const line: unknown = JSON.parse(boundedJson(bytes.subarray(start, offset), "The header"));
    const [header, sizes] = z.tuple([z.unknown(), z.array(z.int().nonnegative())]).parse(line);
    const parts = sizes.map((size) => {
      offset += size;
      return bytes.subarray(offset - size, offset);
    });
    return offset === bytes.length ? { header, parts } : undefined;
  } catch {
    return undefined;
  }
}
