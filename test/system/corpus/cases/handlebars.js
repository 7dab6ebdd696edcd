import Handlebars from "handlebars";

export default async function () {
  Handlebars.registerPartial("line", "<li>{{name}}: {{price}} {{@root.currency}}</li>");
  const render = Handlebars.compile(
    "<h1>{{customer}}</h1><ul>{{#each lines}}{{> line}}{{/each}}</ul>{{#unless paid}}<p>Due</p>{{/unless}}",
  );
  return render({
    customer: "Finch & Daughters",
    currency: "EUR",
    lines: [
      { name: "Paper", price: "4.50" },
      { name: "Ink", price: "19.99" },
    ],
    paid: false,
  });
}
