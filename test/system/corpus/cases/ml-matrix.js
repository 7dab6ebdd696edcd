import { inverse, Matrix, SingularValueDecomposition, solve } from "ml-matrix";

export default async function () {
  const a = new Matrix([
    [4, 1, 2],
    [1, 5, 1],
    [2, 1, 6],
  ]);
  const b = Matrix.columnVector([12, 14, 22]);
  const round = (values) => values.map((value) => Number(value.toFixed(6)));
  return {
    solution: round(solve(a, b).to1DArray()),
    inverseDiagonal: round(inverse(a).diag()),
    singularValues: round(new SingularValueDecomposition(a).diagonal),
    squared: a.mmul(a).to2DArray(),
  };
}
