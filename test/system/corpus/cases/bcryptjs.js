import bcrypt from "bcryptjs";

export default async function () {
  const hash = await bcrypt.hash("sésame", 4);
  return [
    await bcrypt.compare("sésame", hash),
    await bcrypt.compare("no", hash),
    bcrypt.hashSync("a", "$2b$04$abcdefghijklmnopqrstuu"),
  ];
}
