// What the plugin does with each permission. With no sandbox, the same code gets the `ctx` of plain.mjs.
const range = (length) => Array.from({ length }, (_, at) => at);
const embedding = (seed) => Float32Array.from(range(384), (at) => Math.sin((seed + 1) * (at + 1)));

export async function total(count, each) {
  let sum = 0;
  for (let at = 0; at < count; at++) sum += await each(at);
  return sum;
}

export const WORK = {
  async inserts({ db }, { size }) {
    await db.exec("DROP TABLE IF EXISTS notes; CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT, stars REAL)");
    const insert = async (at) => (await db.run("INSERT INTO notes VALUES (?, ?, ?)", [at, `Note ${at}`, 0.5])).changes;
    return db.transaction(() => total(size, insert));
  },
  async rows({ db }, { size }) {
    const numbers = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < ?)";
    return (await db.query(`${numbers} SELECT id, 'Note ' || id AS title, id / 7.0 AS stars FROM n`, [size])).length;
  },
  async vectors({ vectors }, { size }) {
    const items = range(size).map((at) => ({ id: `${at}`, vector: embedding(at), metadata: { page: at } }));
    for (let at = 0; at < size; at += 500) await vectors.upsert(items.slice(at, at + 500));
    const pages = await total(20, async (at) => (await vectors.query(embedding(at), 5))[0].metadata.page);
    await vectors.remove(items.map(({ id }) => id));
    return pages;
  },
  async files({ files }, { size }) {
    for (const at of range(size)) await files.write(`pages/${at}.txt`, `Page ${at}\n`.repeat(100));
    const listed = await files.list("pages");
    const length = await total(size, async (at) => (await files.readText(`pages/${listed[at].name}`)).length);
    await files.remove("pages", { recursive: true });
    return length;
  },
  async note({ files }, { size }) {
    await files.write(`notes/${size}.txt`, "A note.");
    return 1;
  },
  async file({ files }, { size }) {
    await files.write("large", new Uint8Array(size * 2 ** 20).fill(7));
    return (await files.read("large")).length;
  },
  requests: ({ fetch }, { size, url }) => total(size, async () => (await (await fetch(`${url}/900`)).text()).length),
  download: async ({ fetch }, { size, url }) => (await (await fetch(`${url}/${size << 20}`)).arrayBuffer()).byteLength,
  programs: ({ exec }, { size }) => total(size, async (at) => (await exec("seq", [`${at}`])).stdout.length),
  routed: (ctx, inputs) => WORK.programs(ctx, inputs),
  output: async ({ exec }, { size }) => (await exec("seq", [`${size}`])).stdout.length,
};

export default { execute: async (name, inputs, ctx) => ({ observations: { answer: await WORK[name](ctx, inputs) } }) };
