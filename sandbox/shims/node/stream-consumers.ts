import nodeBuffer, { type NodeBuffer } from "./buffer.ts";

const { Buffer } = nodeBuffer;
type Source = AsyncIterable<unknown>;

export async function buffer(source: Source): Promise<NodeBuffer> {
  const chunks = [];
  for await (const chunk of source) chunks.push(Buffer.from(chunk));
  return Buffer.concat(chunks);
}

export const arrayBuffer = async (source: Source) => (await buffer(source)).buffer;
export const blob = async (source: Source) => new Blob([await buffer(source)]);
export const text = async (source: Source) => new TextDecoder().decode(await buffer(source));
export const json = async (source: Source) => JSON.parse(await text(source));
