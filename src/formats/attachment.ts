// The Content-Disposition of an artifact's download.
const NAME_CHARACTERS = 120;

/** A plugin chose the name. This leaves no folder, hidden file, control character or reversed extension in it. */
export function attachment(name: string): string {
  const plain = name.replace(/[^\p{L}\p{M}\p{N} ._()+-]/gu, "_");
  const safe =
    [...plain]
      .slice(-NAME_CHARACTERS)
      .join("")
      .replace(/^[ .-]+|[ .]+$/g, "") || "artifact";
  const encoded = encodeURIComponent(safe).replaceAll("(", "%28").replaceAll(")", "%29");
  return `attachment; filename="${safe.replace(/[^ -~]/gu, "_")}"; filename*=UTF-8''${encoded}`;
}
