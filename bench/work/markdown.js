import { marked } from "marked";

export default ({ n, text }) => ({ n, html: marked.parse(text) });
