import ExcelJS from "exceljs";

export default async function () {
  const book = new ExcelJS.Workbook();
  book.addWorksheet("Costs").addRows([
    ["item", "cents", "on"],
    ["café", 450, new Date("2024-05-01")],
  ]);
  const read = await new ExcelJS.Workbook().xlsx.load(await book.xlsx.writeBuffer());
  return read.getWorksheet("Costs").getSheetValues();
}
