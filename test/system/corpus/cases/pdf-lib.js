import { PDFDocument, rgb, StandardFonts } from "pdf-lib";

export default async function () {
  const pdf = await PDFDocument.create();
  pdf.setTitle("Receipt 2041");
  const font = await pdf.embedFont(StandardFonts.Helvetica);
  pdf.addPage([300, 200]).drawText("Paid in full", { x: 20, y: 150, size: 18, font, color: rgb(0, 0.4, 0.2) });
  pdf.addPage([300, 200]).drawRectangle({ x: 20, y: 20, width: 260, height: 40 });
  const bytes = await pdf.save();
  const reloaded = await PDFDocument.load(bytes);
  return {
    header: String.fromCharCode(...bytes.subarray(0, 8)),
    title: reloaded.getTitle(),
    pages: reloaded.getPages().map((page) => page.getSize()),
    textWidth: Number(font.widthOfTextAtSize("Paid in full", 18).toFixed(2)),
  };
}
