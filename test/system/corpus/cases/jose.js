import * as jose from "jose";

export default async function () {
  const secret = new TextEncoder().encode("a sample secret of thirty-two or more bytes");
  const token = await new jose.SignJWT({ role: "editor" })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer("billing")
    .setSubject("user-7")
    .sign(secret);
  const { payload } = await jose.jwtVerify(token, secret, { issuer: "billing" });
  const wrongSecret = await jose.jwtVerify(token, new Uint8Array(32)).catch((error) => error.code);
  return { token, payload, wrongSecret };
}
