import hljs from "highlight.js";

export default async function () {
  return [hljs.highlight("def f(x): return x + 1", { language: "python" }).value, hljs.listLanguages().length];
}
