import { marked } from "marked";

export default async function () {
  const markdown = [
    "# Release notes",
    "Exports are **twice** as fast. See [the guide](https://example.com/guide).",
    "- added `--watch`\n- removed ~~legacy mode~~",
    "| os | ok |\n| -- | -- |\n| linux | yes |",
  ].join("\n\n");
  return marked.parse(markdown);
}
