// What each job is asked, and the right answer. Each call carries a new number, so an old answer never passes.
import { performance } from "node:perf_hooks";

const TEXT = "Hello, world";

function table(bytes) {
  const rows = [];
  for (let size = 0, id = 0; size < bytes; id++) {
    rows.push({ id, name: `penguin ${id}`, mass: 3000 + ((id * 37) % 2000) / 4, adult: id % 3 > 0, tags: ["a", "é"] });
    size += Buffer.byteLength(JSON.stringify(rows[id])) + 1;
  }
  return rows;
}

const sameRow = (a, b) =>
  a.id === b.id && a.name === b.name && a.mass === b.mass && a.adult === b.adult && a.tags[1] === b.tags[1];

const paragraph = (at) => `## Part ${at}\n\nSome *marked* text, with [a link](#part-${at}).\n\n- one\n- \`two\`\n\n`;
const rendered = (at) =>
  `<h2>Part ${at}</h2>\n<p>Some <em>marked</em> text, with <a href="#part-${at}">a link</a>.</p>\n` +
  "<ul>\n<li>one</li>\n<li><code>two</code></li>\n</ul>\n";

/** 1 KiB as JSON. */
const ORDER = {
  customer: {
    id: "cus_4f9a1c27b8",
    email: "purchasing@example.com",
    address: { street: "Lindenstraße 12", city: "Köln", postcode: "50674", country: "DE" },
  },
  lines: Array.from({ length: 6 }, (_, at) => ({
    sku: `MUG-0${410 + at}-BLUE`,
    title: `Stoneware mug, ${250 + 50 * at} ml, hand glazed`,
    quantity: at + 1,
    unit_cents: 1000,
  })),
  note:
    "Please wrap the mugs one by one, since they are a gift for the whole office, and leave the invoice out of the " +
    "parcel. The front desk closes at five, so deliver before then, or else leave it with the bakery next door. " +
    "If the blue glaze is sold out, green will do.",
};

const QUESTIONS = {
  order: () => [ORDER, (got) => got.total_cents === 24_990 && got.is_gift && got.customer === ORDER.customer.id],
  echo: () => [{ text: TEXT }, (answer) => answer.text === TEXT],
  json({ bytes }) {
    const rows = table(bytes);
    return [{ rows }, (got) => got.rows.length === rows.length && rows.every((row, at) => sameRow(row, got.rows[at]))];
  },
  primes: () => [{ below: 200_000 }, (answer) => answer.count === 17_984],
  markdown() {
    const [text, html] = [paragraph, rendered].map((part) => Array.from({ length: 100 }, (_, at) => part(at)).join(""));
    return [{ text }, (answer) => answer.html === html];
  },
  lookups: () => [{ count: 100 }, (answer) => answer.sum === 9_900],
};

/** How many calls bring a job's code to its last compiler tier. A count, so that a slower start is no handicap. */
export function warmUpCalls({ job, bytes, scopes = 1, overTcp, isQuick }) {
  if (isQuick) return 1;
  // Each scope's isolate compiles for itself.
  if (scopes > 1) return Math.min(3_000 * scopes, 200_000);
  // An HTTP server's own code runs once for each call, however small the job.
  if (overTcp) return 40_000;
  if (job === "json") return Math.ceil(2_000_000 / bytes) + 4;
  return { order: 40_000, echo: 40_000, primes: 120, markdown: 60, lookups: 40 }[job];
}

/** What the caller offers to the job `lookups`. */
export const CACHE = { get: (key) => key * 2 };

export function requireRight(isRight, answer) {
  if (!isRight) throw new Error(`Wrong answer: ${JSON.stringify(answer)?.slice(0, 300)}`);
}

/**
 * Gives a function that makes one call and checks it. That resolves to the call's time in ms, the check aside.
 * Calls go to the task's `scopes` in turn.
 */
export function asker(call, task) {
  const [fixed, isRight] = QUESTIONS[task.job](task);
  let asked = 0;
  return async (scope = asked % (task.scopes ?? 1)) => {
    const n = ++asked;
    const inputs = { n, ...fixed };
    const startedAt = performance.now();
    const answer = await call(inputs, scope);
    const ms = performance.now() - startedAt;
    requireRight(answer?.n === n && isRight(answer), answer);
    return ms;
  };
}
