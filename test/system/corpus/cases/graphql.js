import { buildSchema, graphql } from "graphql";

export default async function () {
  const schema = buildSchema("type Query { twice(n: Int!): Int }");
  return graphql({ schema, source: "{ twice(n: 4) }", rootValue: { twice: async ({ n }) => n * 2 } });
}
