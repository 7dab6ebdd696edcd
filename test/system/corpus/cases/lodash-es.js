import { chunk, cloneDeep, groupBy, kebabCase, mapValues, merge, sumBy } from "lodash-es";

export default async function () {
  const sales = [
    { region: "north", amount: 120 },
    { region: "south", amount: 45 },
    { region: "north", amount: 80 },
  ];
  const defaults = { retry: { count: 3, delay: 100 }, verbose: false };
  return {
    totals: mapValues(groupBy(sales, "region"), (rows) => sumBy(rows, "amount")),
    settings: merge(cloneDeep(defaults), { retry: { count: 5 } }),
    pages: chunk([1, 2, 3, 4, 5], 2),
    slug: kebabCase("Quarterly Sales Report"),
  };
}
