import { generate, lexer, parse } from "css-tree";

export default async function () {
  return [generate(parse("a { color : red }")), lexer.matchProperty("color", "12px").error?.name];
}
