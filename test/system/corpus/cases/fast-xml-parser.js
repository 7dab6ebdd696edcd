import { XMLBuilder, XMLParser } from "fast-xml-parser";

export default async function () {
  const options = { ignoreAttributes: false };
  const value = new XMLParser(options).parse(Buffer.from('<order id="7"><item>a &amp; b</item><item>2</item></order>'));
  return [value, new XMLBuilder(options).build(value)];
}
