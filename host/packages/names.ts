import { MANIFEST_FILES } from "../../src/formats/manifest.ts";
import { invalidPackage, quoted } from "./refusal.ts";

/** A package's files, by their relative names with forward slashes. */
export type Files = Map<string, Uint8Array>;

export interface Entry {
  /** As written. A folder's ends with a slash. */
  name: string;
  content: Uint8Array;
}

const MAX_NAME_LENGTH = 1024;
const DESKTOP_LITTER = /(^|\/)(__MACOSX(\/|$)|(\.DS_Store|Thumbs\.db|\._[^/]*)$)/;

/** Why a name, with forward slashes, cannot stand in a package. */
export function nameProblem(name: string): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return `is longer than ${MAX_NAME_LENGTH} characters`;
  if (/^(\/|[a-z]:)/i.test(name)) return "is an absolute path";
  if (name.split("/").includes("..")) return 'climbs out with ".."';
  if (/\p{Cc}/u.test(name)) return "holds a control character";
  return undefined;
}

/** Checks every name, and gives the files without a desktop's litter or the folder that wraps them. */
export function toFiles(entries: Entry[]): Files {
  const files: Files = new Map();
  const taken = new Map<string, { path: string; isFolder: boolean; by: string }>();
  for (const { name, content } of entries) {
    const written = name.replaceAll("\\", "/");
    const problem = nameProblem(written);
    if (problem) throw invalidPackage(`The entry ${quoted(name)} ${problem}. Use plain names inside the package.`);
    const parts = written.split("/").filter((part) => part !== "" && part !== ".");
    const isFile = !written.endsWith("/");
    if (isFile && parts.length === 0) throw invalidPackage(`The entry ${quoted(name)} has no name. Remove it.`);
    if (DESKTOP_LITTER.test(written)) continue;

    let path = "";
    for (const [index, part] of parts.entries()) {
      path += index === 0 ? part : `/${part}`;
      const isFolder = !isFile || index < parts.length - 1;
      // Names that differ only in case or in Unicode form are one file on many machines.
      const key = path.normalize("NFC").toLowerCase();
      const other = taken.get(key);
      if (other && !(other.isFolder && isFolder && other.path === path)) {
        const how = other.isFolder === isFolder ? "have the same name" : "make one name both a file and a folder";
        throw invalidPackage(`The entries ${quoted(other.by)} and ${quoted(name)} ${how}. Rename or remove one.`);
      }
      taken.set(key, { path, isFolder, by: name });
    }
    if (isFile) files.set(path.normalize("NFC"), content);
  }
  return unwrap(files);
}

function unwrap(files: Files): Files {
  const names = [...files.keys()];
  const manifests = names.filter(
    (name) => MANIFEST_FILES.some((file) => `/${name}`.endsWith(`/${file}`)) && !/(^|\/)node_modules\//.test(name),
  );
  const [manifest, second] = manifests;
  if (manifest === undefined) {
    throw invalidPackage(`The package has no manifest. Add one of ${MANIFEST_FILES.join(", ")}.`);
  }
  if (second !== undefined) {
    throw invalidPackage(`The package has more than one manifest: ${quoted(manifest)}, ${quoted(second)}. Keep one.`);
  }
  const wrapper = manifest.slice(0, manifest.lastIndexOf("/") + 1);
  const stray = names.find((name) => !name.startsWith(wrapper));
  if (stray !== undefined) {
    throw invalidPackage(`${quoted(stray)} lies outside the folder of ${quoted(manifest)}. Pack that folder alone.`);
  }
  return new Map([...files].map(([name, content]) => [name.slice(wrapper.length), content]));
}
