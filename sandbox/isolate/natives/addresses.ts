// URLs and paths, as text. Nothing here may read the process's working folder, which is a path of the host.
import { posix, win32 } from "node:path";
import * as urls from "node:url";
import { fields, type Natives, oneOf, text } from "./native.ts";

const SETTABLE = [
  "href",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;

function partsOf(url: URL) {
  const { href, origin, protocol, username, password, host, hostname, port, pathname, search, hash } = url;
  return { href, origin, protocol, username, password, host, hostname, port, pathname, search, hash };
}

const PURE = [
  "basename",
  "dirname",
  "extname",
  "format",
  "isAbsolute",
  "join",
  "matchesGlob",
  "normalize",
  "parse",
] as const;

function path(flavour: unknown, method: unknown, args: unknown[]): unknown {
  const module = flavour === "win32" ? win32 : posix;
  // On win32, a path with only a drive is looked up in the environment or the working folder.
  const rooted = (part: unknown) => (module === win32 ? text(part).replace(/^[a-z]:(?![\\/])/i, "$&\\") : text(part));
  const resolve = (...parts: unknown[]) => module.resolve(module === win32 ? "C:\\" : "/", ...parts.map(rooted));
  if (method === "resolve") return resolve(...args);
  if (method === "relative") return module.relative(resolve(args[0]), resolve(args[1]));
  if (method === "toNamespacedPath") return module === win32 ? win32.toNamespacedPath(resolve(args[0])) : args[0];
  return Reflect.apply(module[oneOf(method, PURE)], module, args);
}

export const addressNatives: Natives = {
  path: (flavour, method, args) => path(flavour, method, Array.isArray(args) ? args : []),

  "url.parse"(input, base) {
    const url = URL.parse(text(input), base === undefined ? undefined : text(base));
    return url && partsOf(url);
  },
  "url.set"(href, part, value) {
    const url = new URL(text(href));
    url[oneOf(part, SETTABLE)] = text(value);
    return partsOf(url);
  },
  "url.parseQuery": (query) => [...new URLSearchParams(text(query))],
  "url.format": (href, options) =>
    urls.format(new URL(text(href)), fields(options, ["auth", "fragment", "search", "unicode"])),
  "url.legacyParse": (input, query, slashes) => ({ ...urls.parse(text(input), query === true, slashes === true) }),
  "url.legacyFormat": (parts) => urls.format(parts as urls.UrlObject),
  "url.legacyResolve": (from, to) => urls.resolve(text(from), text(to)),
  "url.domainToASCII": (domain) => urls.domainToASCII(text(domain)),
  "url.domainToUnicode": (domain) => urls.domainToUnicode(text(domain)),
  "url.toPath": (href) => urls.fileURLToPath(text(href), { windows: false }),
  "url.fromPath": (file) => urls.pathToFileURL(posix.join("/", text(file)), { windows: false }).href,
  "url.toHttpOptions": (href) => ({ ...urls.urlToHttpOptions(new URL(text(href))) }),
  "url.unescape": (part) => process.getBuiltinModule("node:querystring").unescape(text(part)),
  "url.ipVersion": (address) => process.getBuiltinModule("node:net").isIP(text(address)),
};
