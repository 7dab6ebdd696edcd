import { type Context, definePlugin, type PluginResult } from "glovebox/sdk";
import { embed, wordsOf } from "./embed.ts";

// No table has a column for the user: the kernel gives each user a database and an index of their own.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL UNIQUE, text TEXT NOT NULL, saved_at TEXT NOT NULL);
  CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(title, text, tokenize = 'porter unicode61')`;

const MAX_FOUND = 50;
/** Below this cosine, a likeness is mostly chance. */
const LEAST_SCORE = 0.12;

async function save({ db, vectors }: Context, title: string, text: string): Promise<PluginResult> {
  await db.transaction(async () => {
    const [saved] = await db.query<{ id: number }>(
      `INSERT INTO notes (title, text, saved_at) VALUES (:title, :text, :now)
       ON CONFLICT (title) DO UPDATE SET text = :text, saved_at = :now RETURNING id`,
      { title, text, now: new Date() },
    );
    const { id } = saved as { id: number };
    await db.run("INSERT OR REPLACE INTO words (rowid, title, text) VALUES (?, ?, ?)", [id, title, text]);
    // The index is no part of the transaction. It comes last, so that its failure undoes the rest.
    const vector = embed(`${title} ${text}`);
    await (vector ? vectors.upsert([{ id: `${id}`, vector }]) : vectors.remove([`${id}`]));
  });
  return { observations: { title } };
}

/** Notes that hold the very words come first, and then those that are spelt alike. */
async function search({ db, vectors }: Context, query: string, limit: number): Promise<PluginResult> {
  const vector = embed(query);
  if (!vector) return { observations: { notes: [] } };
  // Quoted, so that no word is read as an operator.
  const anyWord = wordsOf(query)
    .map((word) => `"${word}"`)
    .join(" OR ");
  const exact = await db.query<{ id: number }>(
    "SELECT rowid AS id FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?",
    [anyWord, MAX_FOUND],
  );
  const alike = (await vectors.query(vector, MAX_FOUND)).filter(({ score }) => score >= LEAST_SCORE);
  const ids = [...new Set([...exact, ...alike].map(({ id }) => Number(id)))];
  const notes = await db.query<Record<string, string>>(
    `SELECT title, text, saved_at FROM json_each(?) AS found JOIN notes ON notes.id = found.value
     ORDER BY found.key LIMIT ?`,
    [JSON.stringify(ids), Math.max(0, Math.min(limit, MAX_FOUND))],
  );
  return { observations: { notes } };
}

function remove({ db, vectors }: Context, title: string): Promise<PluginResult> {
  return db.transaction(async () => {
    const [note] = await db.query<{ id: number }>("DELETE FROM notes WHERE title = ? RETURNING id", [title]);
    if (!note) return { error: { code: "NO_NOTE", message: "No note has that title. notes.list gives the titles." } };
    await db.run("DELETE FROM words WHERE rowid = ?", [note.id]);
    await vectors.remove([`${note.id}`]);
    return { observations: { title } };
  });
}

export default definePlugin({
  async execute(capability, inputs, ctx) {
    await ctx.db.exec(SCHEMA);
    if (capability === "notes.save") return save(ctx, String(inputs.title), String(inputs.text));
    if (capability === "notes.search") return search(ctx, String(inputs.query), Number(inputs.limit));
    if (capability === "notes.delete") return remove(ctx, String(inputs.title));
    const notes = await ctx.db.query<Record<string, string>>(
      "SELECT title, saved_at FROM notes ORDER BY saved_at DESC, id DESC",
    );
    return { observations: { notes } };
  },
});
