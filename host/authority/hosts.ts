/** A host as a manifest or a grant writes it: `api.example.com`, `*.example.com`, `host:port` or `[::1]:port`. */
export interface HostPattern {
  host: string;
  /** Absent: any port. */
  port: number | undefined;
}

export function parseHostPattern(text: string): HostPattern {
  const [, host = "", port] = /^(.*?)(?::(\d{1,5}))?$/s.exec(text.toLowerCase()) ?? [];
  return { host, port: port === undefined ? undefined : Number(port) };
}

/** Whether everything that `inner` names is also named by `outer`. */
export function coversHost(outer: HostPattern, inner: HostPattern): boolean {
  if (outer.port !== undefined && outer.port !== inner.port) return false;
  return outer.host === inner.host || (outer.host.startsWith("*.") && inner.host.endsWith(outer.host.slice(1)));
}
