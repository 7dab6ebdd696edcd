import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { DatabaseFile } from "../../host/store/database-file.ts";

const ROWS = "SELECT 't', rowid, text FROM t UNION ALL SELECT 'w', n, text FROM w";

/** Rows and keys of the lengths around those at which a cell spills, with some deleted and left in the file. */
function build(pageSize) {
  const folder = mkdtempSync(join(tmpdir(), "glovebox-pages-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "test.db");
  const db = new DatabaseSync(file);
  db.exec(`PRAGMA page_size = ${pageSize}; PRAGMA secure_delete = OFF; PRAGMA synchronous = OFF; BEGIN;
    CREATE TABLE t (text); CREATE INDEX by_text ON t (text); CREATE TABLE empty (a);
    CREATE TABLE w (text, n, PRIMARY KEY (text, n)) WITHOUT ROWID`);
  const edges = [40, Math.floor(((pageSize - 12) * 64) / 255) - 23, pageSize - 35, 2 * pageSize - 39];
  const lengths = edges.flatMap((edge) => Array.from({ length: 16 }, (_, n) => edge - 12 + n));
  const add = (word, sign) => {
    for (const [n, length] of lengths.entries()) {
      const text = `${(n * 7) % 10}${word.repeat(length)}`.slice(0, length);
      // Row ids of every width, up to the nine bytes of a negative one.
      db.prepare("INSERT INTO t (rowid, text) VALUES (?, ?)").run(sign * (2n ** BigInt(n % 52) + BigInt(3 * n)), text);
      db.prepare("INSERT INTO w VALUES (?, ?)").run(text, n);
    }
  };
  add("GONE", 1n);
  add("kept", -1n);
  db.exec("COMMIT; DELETE FROM t WHERE text GLOB '?GONE*'; DELETE FROM w WHERE text GLOB '?GONE*'");
  add("more", 1n);
  db.exec("DELETE FROM t WHERE rowid % 3 = 0; DELETE FROM w WHERE n % 3 = 0");
  db.exec(`INSERT INTO empty VALUES ('${"GONE".repeat(20)}'); DELETE FROM empty`);
  const rows = db.prepare(ROWS).all();
  db.close();
  return { file, rows };
}

function zeroUnused(file) {
  const descriptor = openSync(file, "r+");
  try {
    const pages = new DatabaseFile(descriptor);
    for (let number = 2; number <= pages.pages; number++) pages.zeroUnused(number);
  } finally {
    closeSync(descriptor);
  }
}

test.each([512, 4096, 65_536])(
  "with pages of %i bytes, deleted rows go and SQLite reads all others as before",
  (size) => {
    const { file, rows } = build(size);
    expect(readFileSync(file).includes("GONEGONE")).toBe(true);
    zeroUnused(file);
    expect(readFileSync(file).includes("GONEGONE")).toBe(false);
    const db = new DatabaseSync(file);
    expect(db.prepare("PRAGMA integrity_check").all()).toEqual([{ integrity_check: "ok" }]);
    expect(db.prepare(ROWS).all()).toEqual(rows);
    db.close();
  },
);
