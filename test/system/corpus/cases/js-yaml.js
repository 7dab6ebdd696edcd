import { dump, load } from "js-yaml";

export default async function () {
  const value = load("base: &base { retries: 3 }\ncopy: *base\nnames: [é, 'no']\n");
  return [value, dump(value)];
}
