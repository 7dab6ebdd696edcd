import protobuf from "protobufjs";

export default async function () {
  const { root } = protobuf.parse('syntax = "proto3"; message Row { string name = 1; int64 id = 2; bytes data = 3; }');
  const Row = root.lookupType("Row");
  const bytes = Row.encode(Row.fromObject({ name: "é".repeat(90), id: "9007199254740993", data: "AQID" })).finish();
  return [Buffer.from(bytes).toString("hex"), Row.toObject(Row.decode(bytes), { longs: String, bytes: String })];
}
