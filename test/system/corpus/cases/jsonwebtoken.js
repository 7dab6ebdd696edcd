import jwt from "jsonwebtoken";

export default async function () {
  const secret = "a sample secret of thirty-two or more bytes";
  const token = jwt.sign({ role: "editor" }, secret, { issuer: "billing", subject: "user-7", noTimestamp: true });
  const payload = jwt.verify(token, secret, { algorithms: ["HS256"], issuer: "billing" });
  let wrongSecret = null;
  try {
    jwt.verify(token, "some other secret");
  } catch (error) {
    wrongSecret = error.message;
  }
  return { token, payload, wrongSecret };
}
