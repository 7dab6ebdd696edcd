import { createElement } from "react";
import { renderToString } from "react-dom/server";

export default async function () {
  return renderToString(createElement(({ who }) => createElement("p", { className: "a" }, "Hi ", who), { who: "<b>" }));
}
