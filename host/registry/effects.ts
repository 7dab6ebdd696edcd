// What a step does, in sentences for the operator. They are read off the states before and after it, so they cannot
// promise one thing while the step does another. They are in the present tense, to be shown before it or after.
import lt from "semver/functions/lt.js";
import type { Manifest } from "../../src/formats/manifest.ts";
import { quote } from "../../src/formats/wording.ts";
import { describeReach } from "../../src/values/grant.ts";
import type { Decided } from "../store/index.ts";
import { manifestOf } from "./entries.ts";
import { decisionsOf, hasServed, type Step, type Version, versionOf } from "./lifecycle.ts";

// Made at each use: the first of Intl's formats takes a quarter of the time of Node's own start.
const named = (versions: Version[]): string =>
  new Intl.ListFormat("en-GB").format(versions.map(({ version }) => version));

export function effectsOf(step: Step): string[] {
  const { before, subject } = step;
  switch (step.command) {
    case "install":
      return ofInstall(step);
    case "enable":
    case "rollback":
      return [...ofSwitch(step), ...ofDecisions(step), ...ofData(step), ...ofOthers(step)];
    case "disable":
      return [
        "Calls in flight finish, and new ones are refused.",
        `${subject.version} keeps its decisions and data.`,
        ...ofOthers(step),
      ];
    case "discard":
      return ofDiscard(step);
    case "remove":
      return [
        `This erases ${named(before.versions)}, with all grants, secrets, resources and stored data, for good.`,
        "Artifacts and run reports stay.",
      ];
  }
}

/** What the operator might not expect of an update, and no list of permissions shows. */
export function cautionsOf(old: Manifest, next: Manifest): string[] {
  const cautions: string[] = [];
  if (lt(next.version, old.version)) cautions.push(`${next.version} is a lower version than ${old.version}.`);
  if (next.author !== old.author) {
    cautions.push(`${next.version} names another author: ${quote(next.author)}, in place of ${quote(old.author)}.`);
  }
  return cautions;
}

function ofInstall({ before, after, subject: { version } }: Step): string[] {
  const effects = [
    after.pending === null && after.enabled ? `${version} is enabled already.` : `${version} waits to be enabled.`,
  ];
  if (before.pending !== null && before.pending !== after.pending && before.pending !== version) {
    effects.push(`${before.pending} no longer waits, but stays installed.`);
  }
  return effects;
}

function ofSwitch({ command, before, subject }: Step): string[] {
  const { version } = subject;
  if (before.serving === null || before.serving === version) return [`${version} takes calls.`];
  const old = versionOf(before, before.serving);
  const cautions = command === "enable" ? cautionsOf(manifestOf(old), manifestOf(subject)) : [];
  return [`${version} takes calls in place of ${old.version}.`, ...cautions];
}

function ofDecisions({ before, subject, inheritance }: Step): string[] {
  const has = itemsOf(decisionsOf(subject));
  const lost = itemsOf(decisionsOf(versionOf(before, subject.version))).filter((item) => !has.includes(item));
  return [
    ...(has.length > 0 ? has : ["no grants, secrets, trust or resources"]).map((item) => `It has ${item}.`),
    ...lost.map((item) => `It loses what an earlier update passed on to it: ${item}.`),
    ...(inheritance?.withheld ?? []),
  ];
}

function itemsOf({ grants, secrets, resources, trusted, unjailed }: Decided): string[] {
  const items = [
    ...grants.map((grant) => `the grant of ${grant.permission} (${describeReach(grant)})`),
    ...[...secrets.keys()].map((name) => `the secret ${name}`),
    ...[...resources.keys()].map((name) => `the resource ${name}`),
    ...(trusted ? ["trust, and so sees private data"] : []),
    ...(unjailed ? ["the right to run with no jail"] : []),
  ];
  return [...new Set(items)];
}

function ofData({ command, before, subject, inheritance }: Step): string[] {
  const { id, version, storeKey, ownKey } = subject;
  const writersOf = (key: string) => before.versions.filter(({ usedKeys }) => usedKeys.includes(key));
  const writers = writersOf(storeKey);
  const effects = [
    writers.length > 0 ? `It uses the data that ${named(writers)} stored.` : "It starts with no stored data.",
  ];
  if (inheritance) effects.push(`It shares that with ${inheritance.from}, so a rollback does not undo what it writes.`);
  if (command === "enable" && before.serving !== version && storeKey !== ownKey && writersOf(ownKey).length > 0) {
    effects.push(
      `The separate data that ${version} stored earlier is set aside, not erased. To use it again, roll back, ` +
        `then run: glovebox plugins enable ${id} --for-version ${version}`,
    );
  }
  return effects;
}

/** The version that is left, and one that goes on waiting. */
function ofOthers(step: Step): string[] {
  const {
    before: { serving },
    after,
    subject,
  } = step;
  const effects: string[] = [];
  if (serving !== null && serving !== subject.version) {
    effects.push(`Nothing of ${serving} is erased. ${wayBackTo(versionOf(after, serving), step)}`);
  }
  if (after.pending !== null && after.serving !== null) effects.push(`${after.pending} goes on waiting.`);
  return effects;
}

/** Enabling a version anew ends what it inherited, so one that had another's data needs the flag again. */
function wayBackTo({ id, version, storeKey, ownKey }: Version, { command, subject }: Step): string {
  if (command === "enable") return `To return to it, run: glovebox plugins rollback ${id}`;
  const enable = `glovebox plugins enable ${id} --for-version ${version}`;
  if (storeKey === ownKey) return `To return to it, run: ${enable}`;
  if (storeKey === subject.storeKey) return `To return to it, run: ${enable} --keep-authority`;
  return `To return to it, without the decisions and data that were passed on to it, run: ${enable}`;
}

function ofDiscard({ after, subject }: Step): string[] {
  const { id, enabled, serving, pending } = after;
  const { version } = subject;
  const fate = hasServed(subject)
    ? `${version} no longer waits. It has served before, so it stays installed, with its decisions and data.`
    : `This erases ${version}, which has never served, with all that was decided for it.`;
  if (serving === null) return [fate, pending ? `${pending} waits in its place.` : `No version of ${id} is left.`];
  return [fate, enabled ? `${serving} goes on taking calls.` : `${serving} stays disabled until you enable it.`];
}
