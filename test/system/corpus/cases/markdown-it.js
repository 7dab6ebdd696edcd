import MarkdownIt from "markdown-it";

export default async function () {
  return new MarkdownIt({ linkify: true, typographer: true }).render(
    '# "Hi" &copy;\n\nSee https://bücher.example/ü\n\n| a |\n|-|\n| 1 |',
  );
}
