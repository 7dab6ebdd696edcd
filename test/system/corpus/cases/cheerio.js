import * as cheerio from "cheerio";

export default async function () {
  const $ = cheerio.load(`<ul id="menu">
    <li data-price="4"><a href="/tea">Tea &amp; scone</a></li>
    <li data-price="6" class="sold-out"><a href="/cake">Cr&egrave;me cake</a></li>
  </ul>`);
  const items = $("#menu li")
    .toArray()
    .map((item) => ({
      name: $(item).text(),
      href: $(item).find("a").attr("href"),
      price: $(item).data("price"),
    }));
  $(".sold-out").remove();
  $("a").addClass("available");
  return { items, html: $("#menu").html().trim() };
}
