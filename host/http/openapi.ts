import * as z from "zod";
import { rolesWith } from "../kernel/bearer.ts";
import { REFUSAL } from "./replies.ts";
import type { Route } from "./route.ts";

const JSON_TYPE = "application/json";

function schemaOf(shape: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...schema } = z.toJSONSchema(shape, { io: "input", unrepresentable: "any" });
  return schema;
}

function contentOf(body: z.ZodType | string): object {
  return typeof body === "string" ? { [body]: {} } : { [JSON_TYPE]: { schema: schemaOf(body) } };
}

function operationOf({ method, path, summary, right, query, body, reads, takes, gives = JSON_TYPE }: Route): object {
  const { properties = {}, required = [] } = schemaOf(query);
  const taken = body ?? reads ?? takes;
  return {
    operationId: [method.toLowerCase(), ...path.split(/\W+/).filter((word) => word && word !== "v1")].join("_"),
    summary,
    description: `Roles: ${rolesWith(right).join(", ")}.`,
    parameters: [
      ...(path.match(/(?<=:)\w+/g) ?? []).map((name) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    ...(taken && { requestBody: { required: !body?.safeParse({}).success, content: contentOf(taken) } }),
    responses: {
      200: { description: "Done", content: contentOf(gives) },
      default: { $ref: "#/components/responses/Refused" },
    },
  };
}

/** The OpenAPI document, from the schemas that check the requests. */
export function describeRoutes(routes: Route[], version: string): object {
  const open = (summary: string) => ({ get: { summary, security: [], responses: { 200: { description: "Done" } } } });
  const paths: Record<string, object> = {
    "/healthz": open("Whether it serves"),
    "/openapi.json": open("This document"),
  };
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Glovebox", version },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: { Refused: { description: "Refused", content: contentOf(REFUSAL) } },
    },
  };
}
