import { parseHTML } from "linkedom";

export default async function () {
  const { document } = parseHTML("<ul><li class=a>one<li>two &amp; three</ul>");
  document.querySelector(".a").setAttribute("id", "first");
  return [document.toString(), [...document.querySelectorAll("li")].map((item) => item.textContent)];
}
