import initSqlJs from "sql.js/dist/sql-wasm-inline.js";

export default async function () {
  const SQL = await initSqlJs();
  const db = new SQL.Database();
  try {
    db.run("CREATE TABLE expense (category TEXT, cents INTEGER)");
    for (const row of [
      ["café", 450],
      ["travel", 12000],
      ["café", 380],
    ]) {
      db.run("INSERT INTO expense VALUES (?, ?)", row);
    }
    const [result] = db.exec("SELECT category, SUM(cents) AS total FROM expense GROUP BY category ORDER BY total");
    return { columns: result.columns, rows: result.values };
  } finally {
    db.close();
  }
}
