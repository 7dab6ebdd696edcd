import * as z from "zod";

export default async function () {
  const Contact = z.object({
    email: z.email(),
    website: z.url(),
    seats: z.coerce.number().int().positive(),
    plan: z.enum(["free", "team"]).default("free"),
  });
  const good = Contact.safeParse({ email: "mira@example.com", website: "https://example.com/mira", seats: "4" });
  const bad = Contact.safeParse({ email: "mira", website: "not a url", seats: 0 });
  return {
    accepted: good.success,
    contact: good.data ?? null,
    rejectedFields: bad.error.issues.map((issue) => issue.path.join(".")),
  };
}
