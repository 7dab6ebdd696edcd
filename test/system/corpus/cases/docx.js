import { Document, Packer, Paragraph } from "docx";
import JSZip from "jszip";

export default async function () {
  const bytes = await Packer.toBuffer(new Document({ sections: [{ children: [new Paragraph("Grüße")] }] }));
  const xml = await (await JSZip.loadAsync(bytes)).file("word/document.xml").async("string");
  return xml.match(/<w:t[ >].*<\/w:t>/)[0];
}
