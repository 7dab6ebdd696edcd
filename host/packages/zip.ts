import { isUtf8 } from "node:buffer";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { crc32, inflateRaw } from "node:zlib";
import yauzl from "yauzl";
import yazl from "yazl";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { DEFAULT_LIMITS, formatBytes, type Limits } from "../../src/limits.ts";
import { codeOf } from "../store/files.ts";
import type { Entry, Files } from "./names.ts";
import { invalidPackage, oversized, quoted } from "./refusal.ts";

const STORED = 0;
const DEFLATED = 8;
const OTHER_METHODS: Record<number, string> = { 9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard", 95: "XZ" };
const UNIX_TYPE = { mask: 0o170000, file: 0o100000, folder: 0o040000, link: 0o120000 };
const UTF8_FLAG = 0x800;
/** How each record of the central directory starts, and its size without its name, extras and comment. */
const RECORD_MARK = "PK\x01\x02";
const RECORD_BYTES = 46;
/** Folders are no files, but each costs time. */
const ENTRIES_PER_FILE = 8;

/** Unpacks in memory. Sizes are counted on the bytes that come out, whatever the headers claim. */
export async function readZip(bytes: Buffer, limits: Limits): Promise<Entry[]> {
  if (bytes.length > limits.zipBytes) throw oversized(`The ZIP is ${formatBytes(bytes.length)}`, limits, "zipBytes");
  try {
    return await readEntries(bytes, limits);
  } catch (error) {
    if (error instanceof GloveboxError) throw error;
    throw invalidPackage(`The package is not a ZIP, or is damaged: ${quoted(messageOf(error))}. Pack it again.`);
  }
}

async function readEntries(bytes: Buffer, limits: Limits): Promise<Entry[]> {
  const zip = await yauzl.fromBufferPromise(bytes, { decodeStrings: false, validateEntrySizes: false });
  if (zip.entryCount > limits.zipFiles * ENTRIES_PER_FILE) {
    throw oversized(`The ZIP has ${zip.entryCount} entries`, limits, "zipFiles");
  }
  const entries: Entry[] = [];
  let files = 0;
  let packed = 0;
  let directoryEnd = Number(zip.readEntryCursor);
  let room = limits.zipUnpackedBytes;
  for await (const entry of zip.eachEntry()) {
    // macOS and Info-ZIP write UTF-8 without saying so.
    const flags = entry.generalPurposeBitFlag | (isUtf8(entry.fileNameRaw) ? UTF8_FLAG : 0);
    const name = yauzl.getFileNameLowLevel(flags, entry.fileNameRaw, entry.extraFields, false);
    checkKind(entry, name);
    if (!name.endsWith("/") && ++files > limits.zipFiles) {
      throw oversized("The ZIP has too many files", limits, "zipFiles");
    }
    directoryEnd += RECORD_BYTES + entry.fileNameLength + entry.extraFieldLength + entry.fileCommentLength;
    packed += entry.compressedSize;
    if (packed > bytes.length) throw damaged(name, "shares its bytes with another");
    const header = await zip.readLocalFileHeaderPromise(entry);
    // Otherwise another tool would show a reviewer other names than the ones that run.
    if (!header.fileName.equals(entry.fileNameRaw)) throw damaged(name, "has two different names");
    const raw = bytes.subarray(header.fileDataStart, header.fileDataStart + entry.compressedSize);
    const content = entry.compressionMethod === STORED ? raw : await inflate(raw, room);
    if (!content || content.length > room) {
      throw oversized(`The ZIP unpacks to too much, at ${quoted(name)}`, limits, "zipUnpackedBytes");
    }
    room -= content.length;
    if (content.length !== entry.uncompressedSize) throw damaged(name, "is not of the size that it claims");
    if (crc32(content) !== entry.crc32) throw damaged(name, "fails its checksum");
    entries.push({ name, content });
  }
  if (bytes.toString("latin1", directoryEnd, directoryEnd + 4) === RECORD_MARK) {
    throw invalidPackage("The ZIP is damaged: it holds more entries than it counts. Pack it again.");
  }
  return entries;
}

function damaged(name: string, how: string): GloveboxError {
  return invalidPackage(`The ZIP is damaged: the entry ${quoted(name)} ${how}. Pack it again.`);
}

function checkKind(entry: yauzl.Entry, name: string): void {
  const refuse = (problem: string) => invalidPackage(`The entry ${quoted(name)} ${problem}.`);
  if (entry.isEncrypted()) throw refuse("is encrypted. Pack it with no password");
  const type = (entry.externalFileAttributes >>> 16) & UNIX_TYPE.mask;
  if (type === UNIX_TYPE.link) throw refuse("is a symlink. Pack the file itself");
  if (![0, UNIX_TYPE.file, UNIX_TYPE.folder].includes(type)) throw refuse("is not a plain file. Remove it");
  const method = entry.compressionMethod;
  if (method !== STORED && method !== DEFLATED) {
    throw refuse(
      `is compressed with ${OTHER_METHODS[method] ?? `method ${method}`}. Use plain Deflate, or glovebox pack`,
    );
  }
}

/** Gives up as soon as more than `room` bytes come out. */
async function inflate(raw: Buffer, room: number): Promise<Buffer | undefined> {
  try {
    return await promisify(inflateRaw)(raw, { maxOutputLength: room + 1, chunkSize: 64 * 1024 });
  } catch (error) {
    if (codeOf(error) === "ERR_BUFFER_TOO_LARGE") return undefined;
    throw error;
  }
}

/** The same bytes for the same files. Deflate's output varies with zlib's build, so it is used only where needed. */
export async function writeZip(files: Files): Promise<Buffer> {
  const stored = await zipped(files, false);
  return stored.length <= DEFAULT_LIMITS.zipBytes ? stored : zipped(files, true);
}

function zipped(files: Files, compress: boolean): Promise<Buffer> {
  const zip = new yazl.ZipFile();
  // A ZIP holds local time, so a local date gives the same bytes in every zone.
  const options = { compress, mtime: new Date(2000, 0, 1, 12), forceDosTimestamp: true, mode: 0o100644 };
  for (const [name, content] of [...files].sort(([a], [b]) => (a < b ? -1 : 1))) {
    zip.addBuffer(Buffer.from(content), name, options);
  }
  zip.end();
  return buffer(zip.outputStream);
}
