import { parse } from "csv-parse";

export default async function () {
  const parser = parse({ columns: true, delimiter: ";", cast: true, trim: true });
  parser.write('city;visitors;note\nOslo; 1200;"cold; ');
  parser.write('clear"\nMálaga; 3400;sunny\n');
  parser.end();
  const records = [];
  for await (const record of parser) records.push(record);
  return records;
}
