/** A shop's hook: it awaits a rate, prices an order's lines, and answers with a few fields. */
const taxRate = async (country) => (country === "DE" ? 0.19 : 0);

export default async function priceOrder({ n, customer, lines, note }) {
  const rate = await taxRate(customer.address.country);
  let cents = 0;
  for (const { quantity, unit_cents } of lines) cents += quantity * unit_cents;
  return { n, customer: customer.id, total_cents: Math.round(cents * (1 + rate)), is_gift: note.includes("gift") };
}
