import * as fflate from "fflate";

export default async function () {
  const text = "status=ok température=21\n".repeat(200);
  const bytes = fflate.strToU8(text);
  const gzipped = fflate.gzipSync(bytes, { level: 6, mtime: 0 });
  const archive = fflate.zipSync({ "logs/day.txt": bytes, "note.txt": fflate.strToU8("keep") });
  const files = fflate.unzipSync(archive);
  return {
    sizes: [bytes.length, gzipped.length],
    roundTrip: fflate.strFromU8(fflate.gunzipSync(gzipped)) === text,
    names: Object.keys(files),
    note: fflate.strFromU8(files["note.txt"]),
  };
}
