import * as babel from "prettier/plugins/babel";
import * as estree from "prettier/plugins/estree";
import { format } from "prettier/standalone";

export default async function () {
  return format("const a={b:1,c:[1,2]};function f( x ){return x}", { parser: "babel", plugins: [babel, estree] });
}
