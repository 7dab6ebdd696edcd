import Ajv from "ajv";

export default async function () {
  const validate = new Ajv({ allErrors: true }).compile({
    type: "object",
    properties: {
      sku: { type: "string", pattern: "^[A-Z]{2}-\\d+$" },
      quantity: { type: "integer", minimum: 1 },
    },
    required: ["sku", "quantity"],
    additionalProperties: false,
  });
  const good = validate({ sku: "AB-12", quantity: 3 });
  const bad = validate({ sku: "twelve", quantity: 0, gift: true });
  return { good, bad, errors: validate.errors.map((error) => [error.instancePath, error.keyword]) };
}
