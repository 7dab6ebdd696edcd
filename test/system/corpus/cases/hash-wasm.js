import { crc32, createSHA256, md5, xxhash64 } from "hash-wasm";

export default async function () {
  const chunks = ["first part, ", "second part, ", "dernière partie"];
  const hasher = await createSHA256();
  hasher.init();
  for (const chunk of chunks) hasher.update(chunk);
  const whole = chunks.join("");
  return {
    sha256: hasher.digest("hex"),
    md5: await md5(whole),
    crc32: await crc32(whole),
    xxhash64: await xxhash64(whole),
  };
}
