import fc from "fast-check";
import { expect, test } from "vitest";
import { csv, regress } from "./support.ts";

test.each([
  [";", ["1,5", "1,234", "-0,125"], [1.5, 1.234, -0.125]],
  [";", ["1.5", "1.234"], [1.5, 1.234]],
  [";", ["1.234,5", "1 234", "1,5E+3"], [1234.5, 1234, 1500]],
  [";", ["4 000,125", "4'000,125", "4\u202f000.125", "1 234 567,125"], [4000.125, 4000.125, 4000.125, 1234567.125]],
  [";", ["1,234E3", "−1,5E−3", "\u200e-2"], [1234, -0.0015, -2]],
  ["\t", ["1.234", "2.500"], [1.234, 2.5]],
  [",", ["1.234", '"1,234.5"', '"1,234,567"', '"12,34,567.5"', "−.5"], [1.234, 1234.5, 1234567, 1234567.5, -0.5]],
])("with %j between columns, %j are read as %j", async (separator, cells, numbers) => {
  expect((await regress(csv(numbers), csv(cells, separator))).metrics.mae).toBe(0);
});

const LOCALES = "en de fr de-CH fr-CH de-AT en-IN en-ZA sv fi nb es es-MX pt-BR pt-PT it nl pl ru tr he ja ar-EG fa";

test.each(LOCALES.split(" "))("a number written in %s is read rightly or refused", async (locale) => {
  const number = fc.tuple(fc.integer(), fc.nat(9), fc.nat(6)).map(([n, cut, scale]) => (n % 10 ** cut) / 10 ** scale);
  const format = fc.record({
    useGrouping: fc.boolean(),
    notation: fc.constantFrom("standard", "standard", "standard", "scientific", "engineering"),
    maximumFractionDigits: fc.constantFrom(0, 1, 2, 3, 3, 3, 6),
    fixed: fc.boolean(),
  });
  // As spreadsheets do. Between commas, the German 1.234 is byte for byte the English one.
  const hasComma = new Intl.NumberFormat(locale).format(0.5).includes(",");
  const separator = fc.constantFrom(...(hasComma ? [";"] : [",", ";", "\t"]));

  let read = 0;
  const numbers = fc.array(number, { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(numbers, format, separator, async (values, { fixed, ...options }, between) => {
    options.minimumFractionDigits = fixed ? options.maximumFractionDigits : 0;
    const cells = values.map(new Intl.NumberFormat(locale, options).format).map((cell) => `"${cell}"`);
    const plain = values.map(new Intl.NumberFormat("en", { ...options, useGrouping: false }).format);
    const { metrics, error } = await regress(csv(plain.map(Number)), csv(cells, between));
    if (error) return void expect(error.code).toMatch(/^(AMBIGUOUS|BAD)_NUMBER$/);
    expect(metrics.mae).toBe(0);
    read++;
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
  // These two have digits of their own, which are refused.
  if (!["ar-EG", "fa"].includes(locale)) expect(read).toBeGreaterThan(100);
});
