import type { Artifact } from "../../src/sdk/context.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { GuestCall } from "./call.ts";
import { type Download, readAll, readerOf, readStream } from "./streams.ts";

/** The readers are not enumerable, so that an artifact can be returned or logged as its record. */
export function artifactOf(call: GuestCall, record: ArtifactRecord): Artifact {
  const { id } = record;
  const open = (whole: boolean) => call.ask<Download>("artifact.open", { id, whole });
  const bytes = async () => readAll(call, await open(true));
  const text = async () => new TextDecoder().decode(await bytes());
  return Object.defineProperties(record, {
    bytes: { value: bytes },
    text: { value: text },
    json: { value: async () => JSON.parse(await text()) },
    stream: { value: () => readStream(call, () => open(false)) },
  }) as Artifact;
}

export function artifactsOf(call: GuestCall, records: Record<string, ArtifactRecord>): Record<string, Artifact> {
  return Object.fromEntries(Object.entries(records).map(([name, record]) => [name, artifactOf(call, record)]));
}

/** A long list comes a page to a line, so that neither side holds all their text. */
export async function listArtifacts(call: GuestCall): Promise<ArtifactRecord[]> {
  const { value, bytes } = await call.request<Download>("artifact.list", {});
  const decoder = new TextDecoder();
  if (bytes) return JSON.parse(decoder.decode(bytes));
  const next = readerOf(call, value);
  const records: ArtifactRecord[] = [];
  let unfinished = "";
  for (let chunk = await next(); chunk; chunk = await next()) {
    const pages = (unfinished + decoder.decode(chunk, { stream: true })).split("\n");
    unfinished = pages.pop() as string;
    for (const page of pages) records.push(...JSON.parse(page));
  }
  return records;
}

export async function readAsset(call: GuestCall, name: string): Promise<Uint8Array> {
  return readAll(call, await call.ask<Download>("asset.open", { name }));
}
