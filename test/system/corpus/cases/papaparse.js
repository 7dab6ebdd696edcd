import Papa from "papaparse";

export default async function () {
  const csv = 'item,qty,price\n"Bolt, M6",40,0.25\nWasher,100,0.05\n';
  const { data, errors } = Papa.parse(csv, { header: true, dynamicTyping: true, skipEmptyLines: true });
  const totals = data.map(({ item, qty, price }) => ({ item, total: qty * price }));
  return { rows: data, errors: errors.length, csv: Papa.unparse(totals, { newline: "\n" }) };
}
