/** An entry of a manifest's `dependencies`. `range` is a semver range, `*` where none is written. */
export interface Dependency {
  kind: "plugin" | "npm";
  name: string;
  range: string;
}

/** Splits `id`, `id@range` or `npm:name@range`. */
export function parseDependency(text: string): Dependency {
  const kind = text.startsWith("npm:") ? "npm" : "plugin";
  const rest = kind === "npm" ? text.slice("npm:".length) : text;
  // From 1, since a scoped package's name starts with "@".
  const at = rest.indexOf("@", 1);
  return at === -1 ? { kind, name: rest, range: "*" } : { kind, name: rest.slice(0, at), range: rest.slice(at + 1) };
}
