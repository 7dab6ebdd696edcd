import { bignumber, derivative, det, evaluate, format, round } from "mathjs";

export default async function () {
  return {
    balance: round(evaluate("p * (1 + r) ^ n", { p: 2500, r: 0.04, n: 10 }), 2),
    speed: format(evaluate("90 km/h to m/s"), { precision: 6 }),
    slope: derivative("x^3 + 4x", "x").toString(),
    determinant: det([
      [4, 1],
      [2, 3],
    ]),
    exactSum: bignumber("0.7").plus("0.1").toString(),
  };
}
