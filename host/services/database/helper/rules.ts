// What a plugin's SQL may do. SQLite asks about each part of a statement as it compiles it.
import { constants } from "@photostructure/sqlite";

/** Pragmas that take an argument or set a value, and touch nothing but this database's content. */
const FREE = new Set([
  ...["user_version", "application_id", "foreign_keys", "defer_foreign_keys", "recursive_triggers", "optimize"],
  ...["table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list"],
  ...["foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"],
]);
/** Pragmas that may only be read. The full-text and R*Tree modules read some themselves. */
const READ_ONLY = new Set(["data_version", "schema_version", "page_size", "page_count", "freelist_count"]);
const MODULES = new Set(["fts5", "fts5vocab", "rtree", "rtree_i32"]);
/** The second takes and gives raw pointers. */
const FUNCTIONS_REFUSED = new Set(["load_extension", "fts3_tokenizer"]);

/** Names what is refused, if anything is. */
export function refusalOf(action: number, first: string | null, second: string | null): string | undefined {
  const [one, two] = [first?.toLowerCase() ?? "", second?.toLowerCase() ?? ""];
  switch (action) {
    // VACUUM attaches the file that it writes.
    case constants.SQLITE_ATTACH:
    case constants.SQLITE_DETACH:
      return "ATTACH, DETACH or VACUUM";
    case constants.SQLITE_PRAGMA:
      return FREE.has(one) || (READ_ONLY.has(one) && second === null) ? undefined : `PRAGMA ${one}`;
    case constants.SQLITE_CREATE_VTABLE:
      return MODULES.has(two) ? undefined : `the module ${two}`;
    case constants.SQLITE_FUNCTION:
      return FUNCTIONS_REFUSED.has(two) ? `${two}()` : undefined;
    default:
      return undefined;
  }
}

/** Whether a new connection would differ from one that has done this. Changed rows are counted apart. */
export function leavesState(action: number, first: string | null, second: string | null, db: string | null): boolean {
  if (action === constants.SQLITE_PRAGMA) return second !== null && /foreign_keys|triggers/i.test(first ?? "");
  return db === "temp";
}

const NOT_CODE = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|(--.*|\/\*[\s\S]*?(?:\*\/|$))/g;

/** Whether the text is one statement. The binding would run the first of several, and drop the rest unseen. */
export function isOneStatement(sql: string): boolean {
  const code = sql.replace(NOT_CODE, (_, comment) => (comment ? " " : "_"));
  const parts = code.split(";").filter((part) => part.trim() !== "");
  if (!/^\s*CREATE\s+(TEMP\w*\s+)?TRIGGER\b/i.test(code)) return parts.length === 1;
  return parts.findIndex((part) => /^\s*END\s*$/i.test(part)) === parts.length - 1;
}
