// Files of records as people save them, and the samples of code in them. The kernel and `eval.code` both read these.
import { GloveboxError, messageOf } from "../errors.ts";

/** `code` follows its task's prompt, unless it `isWhole`. */
export interface Sample {
  taskId: string;
  code: string;
  isWhole: boolean;
}

/** One record with its place, as in "line 3", and its text. */
export interface FileRecord {
  where: string;
  value: Record<string, unknown>;
  text: string;
}

const MAX_RECORD_CHARS = 64 << 20;
const MAX_CODE_CHARS = 1 << 20;
/** A gzipped piece of this size unpacks to at most a few MiB. */
const PIECE_BYTES = 1 << 12;
const MARKS = /\\[\s\S]?|["{}[\]\n]/g;

function invalid(message: string): GloveboxError {
  return new GloveboxError("INVALID_INPUT", message);
}

/** The objects of JSON Lines or of a JSON list, gzipped or not, in constant memory. */
export async function* readRecords(bytes: AsyncIterable<Uint8Array>, file: string): AsyncGenerator<FileRecord> {
  // `earlier` is the part of a record that has been searched already.
  let [earlier, text, at, line, firstLine, depth, isInString] = ["", "", 0, 1, 1, 0, false];
  const notJson = (why: string) => invalid(`${file}, line ${firstLine}, is not JSON: ${why}`);
  const ONE_A_LINE = "Give one object a line, or a list of objects.";
  for await (const piece of textOf(bytes, file)) {
    text += piece;
    for (;;) {
      if (depth === 0) {
        const between = /^[\s,[\]]*/.exec(text)?.[0] ?? "";
        line += between.split("\n").length - 1;
        [text, at, firstLine] = [text.slice(between.length), 0, line];
        if (text && !text.startsWith("{")) throw notJson(`it does not start with "{". ${ONE_A_LINE}`);
      }
      MARKS.lastIndex = at;
      const mark = MARKS.exec(text)?.[0];
      // The character that a last backslash escapes is in the next piece.
      at = mark === undefined ? text.length : MARKS.lastIndex - (mark === "\\" ? 1 : 0);
      if (mark === undefined || mark === "\\") break;
      if (mark === "\n" && isInString) throw notJson("a string is not closed. Write a line break in it as \\n.");
      if (mark === "\n") line++;
      if (mark === '"') isInString = !isInString;
      if (isInString || !"{}[]".includes(mark)) continue;
      depth += "{[".includes(mark) ? 1 : -1;
      if (depth > 0) continue;
      const record = { where: `line ${firstLine}`, text: earlier + text.slice(0, at), value: {} };
      [earlier, text] = ["", text.slice(at)];
      try {
        record.value = JSON.parse(record.text);
      } catch (error) {
        throw notJson(messageOf(error));
      }
      yield record;
    }
    [earlier, text, at] = [earlier + text.slice(0, at), text.slice(at), 0];
    if (earlier.length > MAX_RECORD_CHARS)
      throw invalid(`${file}, line ${firstLine}, has a record of more than 64 MiB.`);
  }
  if (depth > 0) throw notJson("the file ends in the middle of it. Was it cut off?");
}

async function* textOf(bytes: AsyncIterable<Uint8Array>, file: string): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const chunk of unpacked(bytes)) {
      // Windows PowerShell redirects output as UTF-16.
      decoder ??= new TextDecoder(chunk[0] === 0xff && chunk[1] === 0xfe ? "utf-16le" : "utf-8", { fatal: true });
      for (let at = 0; at < chunk.length; at += 16 * PIECE_BYTES) {
        yield decoder.decode(chunk.subarray(at, at + 16 * PIECE_BYTES), { stream: true });
      }
    }
    yield decoder?.decode() ?? "";
  } catch (error) {
    if ((error as Error).name === "GloveboxError") throw error;
    throw invalid(`${file} is not UTF-8 text, nor such text gzipped (${messageOf(error)}). Save it as UTF-8.`);
  }
}

async function* unpacked(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const chunks = bytes[Symbol.asyncIterator]();
  try {
    let next = await chunks.next();
    if (next.done || next.value[0] !== 0x1f || next.value[1] !== 0x8b) {
      for (; !next.done; next = await chunks.next()) yield next.value;
      return;
    }
    const { readable, writable } = new DecompressionStream("gzip");
    const [reader, writer] = [readable.getReader(), writable.getWriter()];
    const feed = async () => {
      for (; !next.done; next = await chunks.next()) {
        for (let at = 0; at < next.value.length; at += PIECE_BYTES) {
          await writer.write(new Uint8Array(next.value.subarray(at, at + PIECE_BYTES)));
        }
      }
      await writer.close();
    };
    feed().catch((error) => writer.abort(error).catch(() => {}));
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } finally {
    await chunks.return?.();
  }
}

/** Checks one record of a samples file. `where` starts each message. */
export function readSample({ task_id: id, completion, solution }: Record<string, unknown>, where: string): Sample {
  if (typeof id !== "string" && !Number.isSafeInteger(id)) {
    throw invalid(`${where} needs a task_id: a text or a whole number.`);
  }
  // A sample that was joined with its task may carry the task's own solution, which would pass.
  if (solution != null && completion != null) {
    throw invalid(`${where} has both a completion and a solution. Keep only the one that is to be scored.`);
  }
  const code = solution ?? completion;
  if (typeof code !== "string") {
    throw invalid(`${where} needs a completion, which follows the task's prompt, or a solution. Give either as text.`);
  }
  if (code.length > MAX_CODE_CHARS) throw invalid(`${where} has more than 1 MiB of code.`);
  return { taskId: String(id), code: unfenced(code.replace(/^\uFEFF/, "")), isWhole: typeof solution === "string" };
}

/** What the first Markdown fence holds. A fence inside a string or comment is part of the code. */
function unfenced(text: string): string {
  const opening = findFence(text, () => true);
  if (!opening) return text;
  const { line, marks } = opening;
  const [before, rest] = [text.slice(0, opening.at), text.slice(opening.at + line.length + 1)];
  const closing = new RegExp(`^${line.slice(0, line.indexOf(marks))}${marks[0]}{${marks.length},}\\s*$`);
  const trimmed = rest.trimEnd();
  const atEnd = trimmed.endsWith(marks) ? trimmed.length - marks.length : undefined;
  const end = findFence(rest, (each) => closing.test(each))?.at ?? atEnd;
  // A model that was prompted inside a fence writes its code, and then closes that fence.
  const isClosing = before.trim() !== "" && line.trim() === marks && end === undefined;
  return isClosing ? before : rest.slice(0, end);
}

/** A fence's line, or what may hide one in Python or JavaScript. Prose reads well enough as either. */
const FENCE_OR_QUOTED = [
  /^[ \t]*(?<marks>`{3,}|~{3,})[\w+#.-]*[ \t]*\r?$/,
  /\\[\s\S]|(?:#|\/\/).*|\/\*/,
  /"""(?:\\[\s\S]|[^\\])*?"""|"(?:\\[\s\S]|[^\\"\n])*"?/,
  /'{3}(?:\\[\s\S]|[^\\])*?'{3}|'(?:\\[\s\S]|[^\\'\n])*'?/,
  /`{2,}|`(?:\\[\s\S]|[^\\`])*`(?!`)/,
]
  .map(({ source }) => source)
  .join("|");

function findFence(text: string, isWanted: (line: string) => boolean) {
  if (!/```|~~~/.test(text)) return undefined;
  const tokens = new RegExp(FENCE_OR_QUOTED, "gm");
  const lastCommentEnd = text.lastIndexOf("*/");
  for (let found = tokens.exec(text); found; found = tokens.exec(text)) {
    const [line, marks] = [found[0], found.groups?.marks];
    if (marks && isWanted(line)) return { at: found.index, line, marks };
    if (line === "/*" && tokens.lastIndex <= lastCommentEnd)
      tokens.lastIndex = text.indexOf("*/", tokens.lastIndex) + 2;
  }
  return undefined;
}
