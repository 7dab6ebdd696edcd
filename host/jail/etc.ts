// The files in /etc that say who and where a process is. They are the same on every machine.
import type { Mount } from "./bubblewrap.ts";

export const USER = "nobody";

/** What the C library reads to look up the user, its group and `localhost`. */
export function identityFiles(home: string): Mount[] {
  const files = {
    passwd: `${USER}:x:65534:65534:${USER}:${home}:/bin/sh`,
    group: "nogroup:x:65534:",
    hosts: "127.0.0.1 localhost glovebox\n::1 localhost",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files",
  };
  return Object.entries(files).map(([name, text]) => ({ to: `/etc/${name}`, content: Buffer.from(`${text}\n`) }));
}
