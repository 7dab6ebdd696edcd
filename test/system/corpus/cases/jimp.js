import { Jimp } from "jimp";

export default async function () {
  const image = new Jimp({ width: 16, height: 16, color: 0x3366ccff });
  const png = await Jimp.read(await image.resize({ w: 8 }).getBuffer("image/png"));
  const jpeg = await Jimp.read(await png.greyscale().getBuffer("image/jpeg"));
  return [png.width, jpeg.height, jpeg.getPixelColor(1, 1)];
}
