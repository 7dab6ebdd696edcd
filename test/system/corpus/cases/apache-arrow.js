import { tableFromArrays, tableFromIPC, tableToIPC } from "apache-arrow";

export default async function () {
  const table = tableFromArrays({ mass: Float64Array.of(1.5, 2), name: ["a", "é"] });
  return tableFromIPC(tableToIPC(table))
    .toArray()
    .map((row) => row.toJSON());
}
