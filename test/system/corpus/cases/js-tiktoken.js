import { Tiktoken } from "js-tiktoken/lite";
import ranks from "js-tiktoken/ranks/gpt2";

export default async function () {
  return new Tiktoken(ranks).encode("Grüße, world");
}
