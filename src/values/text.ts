export const CUT_MARK = "… [cut]";

/** Cuts text to at most `maxBytes` of UTF-8, the mark included. */
export function cut(text: string, maxBytes: number): string {
  if (text.length * 3 <= maxBytes) return text;
  const room = maxBytes - utf8Length(CUT_MARK);
  let bytes = 0;
  let kept = 0;
  for (const character of text) {
    bytes += utf8Length(character);
    if (bytes > maxBytes) return text.slice(0, kept) + CUT_MARK;
    if (bytes <= room) kept += character.length;
  }
  return text;
}

export function utf8Length(text: string): number {
  let bytes = text.length;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    // Each half of a surrogate pair counts two, which makes the pair's four.
    if (unit > 0x7f) bytes += unit <= 0x7ff || (unit >= 0xd800 && unit <= 0xdfff) ? 1 : 2;
  }
  return bytes;
}

// Control characters but tab and line feed, and the marks that reorder text.
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Makes untrusted text safe for a terminal: escapes are shown, not obeyed. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escaped);
}

/** Each UTF-16 unit as the escape that JSON has for it. */
export function escaped(text: string): string {
  return text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
