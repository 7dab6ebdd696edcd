import { v4 as uuidv4, v5 as uuidv5, v7 as uuidv7, validate, version } from "uuid";

export default async function () {
  const describe = (id) => ({ length: id.length, valid: validate(id), version: version(id) });
  return {
    random: describe(uuidv4()),
    ordered: describe(uuidv7()),
    distinct: new Set([uuidv4(), uuidv4()]).size === 2,
    named: uuidv5("https://example.com/orders/17", uuidv5.URL),
  };
}
