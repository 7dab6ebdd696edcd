import xml2js from "xml2js";

export default async function () {
  const value = await xml2js.parseStringPromise('<a id="1"><b>é</b></a>', { async: true });
  return [value, new xml2js.Builder().buildObject(value)];
}
