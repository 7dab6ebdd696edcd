// What a grant opens, in sentences for the operator.
import { describeReach } from "../../src/values/grant.ts";
import { fixedAddresses, isPublic } from "../authority/addresses.ts";
import type { Grant } from "../authority/grants.ts";
import { coversHost, type HostPattern, parseHostPattern } from "../authority/hosts.ts";
import type { Subject } from "./subject.ts";

/** They name every target and the grantee, so a yes to them is a yes to no other grant. @internal */
export function effectsOfGrant(subject: Subject, grant: Grant): string[] {
  const { id, manifest, digest } = subject;
  return [
    `${id} gains ${grant.permission}: ${describeReach(grant)}.`,
    ...(grant.permission === "network_access" ? ofHosts(subject, grant) : []),
    `This is for the code of ${manifest.version} alone (digest ${digest.slice(0, 8)}). Its other grants stay.`,
  ];
}

function ofHosts({ manifest, authority }: Subject, { targets }: Grant): string[] {
  const hosts = (targets ?? manifest.network).map(parseHostPattern);
  const reads = authority.grants.filter(({ permission }) => permission === "file_read");
  const folders = [...new Set(reads.flatMap((each) => each.targets ?? []))].sort().join(", ");
  // Only a grant that names a private address opens it.
  const inner = hosts.filter(({ host }) => targets && fixedAddresses(host)?.some((address) => !isPublic(address)));
  const secrets = Object.entries(manifest.secrets).filter(([, rule]) =>
    rule.hosts.some((owner) => hosts.some((host) => overlap(parseHostPattern(owner), host))),
  );
  return [
    `It can send there all that it is given or can read${folders && `, including the files in ${folders}`}.`,
    ...inner.map(({ host }) => `${host} is not on the public internet: it is this machine, or a private network.`),
    ...secrets.map(([name]) => `Its requests there may carry the secret ${name}.`),
    ...(authority.confidential ? ["It is confidential, but that holds back only other plugins."] : []),
  ];
}

function overlap(a: HostPattern, b: HostPattern): boolean {
  const [one, other] = [
    { ...a, port: a.port ?? b.port },
    { ...b, port: b.port ?? a.port },
  ];
  return coversHost(one, other) || coversHost(other, one);
}
