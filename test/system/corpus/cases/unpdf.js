import { PDFDocument } from "pdf-lib";
import { extractText, getDocumentProxy } from "unpdf";

export default async function () {
  const document = await PDFDocument.create();
  document.addPage().drawText("Invoice 42");
  return extractText(await getDocumentProxy(await document.save()), { mergePages: true });
}
