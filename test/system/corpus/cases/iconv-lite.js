import iconv from "iconv-lite";

export default async function () {
  const cyrillic = iconv.encode("Счёт оплачен", "win1251");
  const japanese = iconv.encode("請求書", "shift_jis");
  return {
    cyrillic: [...cyrillic],
    japanese: [...japanese],
    decoded: [iconv.decode(cyrillic, "win1251"), iconv.decode(japanese, "shift_jis")],
    euro: iconv.decode(Uint8Array.of(0x35, 0x20, 0x80), "windows-1252"),
    hasGbk: iconv.encodingExists("gbk"),
  };
}
