import ts from "typescript";

export default async function () {
  return ts.transpileModule("enum A { B }\nexport const a: A = A.B;", { compilerOptions: { target: "es2020" } })
    .outputText;
}
