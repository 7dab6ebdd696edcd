export * from "../web/streams.ts";
export * from "../web/transforms.ts";
