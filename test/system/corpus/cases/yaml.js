import { parse, parseDocument } from "yaml";

export default async function () {
  const source = ["# service settings", "base: &base", "  replicas: 2", "  ports: [80, 443]", "staging: *base"].join(
    "\n",
  );
  const document = parseDocument(source);
  document.setIn(["base", "replicas"], 4);
  return { parsed: parse(source), edited: document.toString() };
}
