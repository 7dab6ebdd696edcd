import JSZip from "jszip";

export default async function () {
  const zip = new JSZip();
  zip.file("summary.txt", "Résumé of the week");
  zip.folder("data").file("rows.csv", "a,b\n1,2\n".repeat(100));
  const bytes = await zip.generateAsync({ type: "uint8array", compression: "DEFLATE" });
  const reopened = await JSZip.loadAsync(bytes);
  return {
    names: Object.keys(reopened.files).sort(),
    summary: await reopened.file("summary.txt").async("string"),
    rowBytes: (await reopened.file("data/rows.csv").async("uint8array")).length,
    compressed: bytes.length < 800,
  };
}
