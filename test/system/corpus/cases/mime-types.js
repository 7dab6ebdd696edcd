import mime from "mime-types";

export default async function () {
  return [mime.contentType("report.csv"), mime.extension("image/png")];
}
