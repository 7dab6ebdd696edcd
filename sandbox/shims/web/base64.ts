function convert(direction: "atob" | "btoa", text: unknown): string {
  try {
    return host.native(`text.${direction}`, `${text}`) as string;
  } catch {
    throw new DOMException("Invalid character", "InvalidCharacterError");
  }
}

export function atob(text: unknown): string {
  return convert("atob", text);
}

export function btoa(text: unknown): string {
  return convert("btoa", text);
}
