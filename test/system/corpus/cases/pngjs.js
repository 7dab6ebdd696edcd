import { PNG } from "pngjs";

export default async function () {
  const image = new PNG({ width: 8, height: 4 });
  for (let pixel = 0; pixel < 32; pixel++) {
    image.data.set([pixel * 8, 255 - pixel * 8, 64, 255], pixel * 4);
  }
  const encoded = PNG.sync.write(image);
  const decoded = PNG.sync.read(encoded);
  return {
    signature: encoded.toString("latin1", 1, 4),
    size: [decoded.width, decoded.height],
    lastPixel: [...decoded.data.subarray(-4)],
    lossless: decoded.data.equals(image.data),
  };
}
