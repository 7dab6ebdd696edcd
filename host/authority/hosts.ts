/** A host as a manifest or a grant writes it: `api.example.com`, `*.example.com`, `host:port` or `[::1]:port`. */
export interface HostPattern {
  host: string;
  /** Absent: any port. */
  port: number | undefined;
}

export function parseHostPattern(text: string): HostPattern {
  const [, host = "", port] = /^(.*?)(?::(\d{1,5}))?$/s.exec(text.toLowerCase()) ?? [];
  return { host: canonical(host), port: port === undefined ? undefined : Number(port) };
}

/** One spelling for each address, the one that a URL's parser gives: `0x7f.1` is `127.0.0.1`. */
function canonical(host: string): string {
  const isPlain = /^([\w.-]+|\[[\da-f:.]+\])$/.test(host) && URL.canParse(`http://${host}`);
  return isPlain ? new URL(`http://${host}`).hostname : host;
}

/** Where a request goes. */
export function hostOf({ hostname, port, protocol }: URL): HostPattern {
  return { host: hostname.replace(/\.$/, ""), port: Number(port || (protocol === "https:" ? 443 : 80)) };
}

export function isAddress(host: string): boolean {
  return /^(\[|[\d.]+$)/.test(host);
}

/** Whether everything that `inner` names is also named by `outer`. */
export function coversHost(outer: HostPattern, inner: HostPattern): boolean {
  if (outer.port !== undefined && outer.port !== inner.port) return false;
  if (outer.host === inner.host) return true;
  return outer.host.startsWith("*.") && !isAddress(inner.host) && inner.host.endsWith(outer.host.slice(1));
}

export function listsHost(patterns: readonly string[], host: HostPattern): boolean {
  return patterns.some((pattern) => coversHost(parseHostPattern(pattern), host));
}
