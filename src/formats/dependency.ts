/** An entry of a manifest's `dependencies`. `range` is a semver range, `*` where none is written. For `pypi` it is a PEP 440 specifier, or empty. */
export interface Dependency {
  kind: "plugin" | "npm" | "pypi";
  name: string;
  range: string;
}

/** Splits `id`, `id@range`, `npm:name@range` or `pypi:name>=1.2`. */
export function parseDependency(text: string): Dependency {
  if (text.startsWith("pypi:")) {
    const [, name = "", range = ""] = /^pypi:([\w.-]*)(.*)$/s.exec(text) ?? [];
    return { kind: "pypi", name, range: range.replaceAll(" ", "") };
  }
  const kind = text.startsWith("npm:") ? "npm" : "plugin";
  const rest = kind === "npm" ? text.slice("npm:".length) : text;
  // From 1, since a scoped package's name starts with "@".
  const at = rest.indexOf("@", 1);
  return at === -1 ? { kind, name: rest, range: "*" } : { kind, name: rest.slice(0, at), range: rest.slice(at + 1) };
}
