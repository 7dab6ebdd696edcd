import { customAlphabet, nanoid } from "nanoid";

export default async function () {
  return [
    /^[\w-]{21}$/.test(nanoid()),
    new Set([nanoid(), nanoid()]).size < 2,
    /^[ab]{8}$/.test(customAlphabet("ab", 8)()),
  ];
}
