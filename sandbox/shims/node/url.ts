import type { Copied } from "../../../src/protocol/shims.ts";
import { withRefusals } from "../shared/refusal.ts";
import { URLSearchParams } from "../web/search-params.ts";
import { URL } from "../web/url.ts";

/** The result of the legacy `url.parse`. */
class Url {
  format(): string {
    return format(this);
  }

  resolve(relative: string): string {
    return resolve(format(this), relative);
  }
}

function parse(input: string | Url, parseQuery = false, slashesDenoteHost = false): Url {
  if (input instanceof Url) return input;
  const parts = host.native("url.legacyParse", input, Boolean(parseQuery), Boolean(slashesDenoteHost)) as {
    query: unknown;
  };
  if (parseQuery) Object.setPrototypeOf(parts.query, null);
  return Object.assign(new Url(), parts);
}

const PARTS = "protocol slashes auth host hostname port pathname search query hash".split(" ");

function format(url: unknown, options?: Copied): string {
  if (url instanceof URL) return host.native("url.format", url.href, options) as string;
  // Packages pass a request's options, with functions and agents among them, which cannot be copied.
  const parts =
    typeof url === "object" && url && Object.fromEntries(PARTS.map((name) => [name, Reflect.get(url, name)]));
  return host.native("url.legacyFormat", (parts || url) as Copied) as string;
}

function resolve(from: string, to: string): string {
  return host.native("url.legacyResolve", from, to) as string;
}

export default withRefusals("url", {
  URL,
  URLSearchParams,
  Url,
  parse,
  format,
  resolve,
  domainToASCII: (domain: unknown) => host.native("url.domainToASCII", `${domain}`),
  domainToUnicode: (domain: unknown) => host.native("url.domainToUnicode", `${domain}`),
  fileURLToPath: (url: unknown) => host.native("url.toPath", `${url}`),
  pathToFileURL: (path: string) => new URL(host.native("url.fromPath", path)),
  urlToHttpOptions: (url: URL) => host.native("url.toHttpOptions", url.href),
});
