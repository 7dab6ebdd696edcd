import QRCode from "qrcode";

export default async function () {
  const url = await QRCode.toDataURL("https://example.com");
  return [await QRCode.toString("hello", { type: "svg" }), url.slice(0, 60)];
}
