import { lstatSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { GloveboxError, messageOf } from "../../../src/errors.ts";
import { MANIFEST_FILES, type Manifest, parseManifest } from "../../../src/formats/manifest.ts";
import { ID_PATTERN } from "../../../src/formats/shape.ts";
import { shellWord } from "../../../src/formats/wording.ts";
import { DEFAULT_LIMITS } from "../../../src/limits.ts";
import { refuseReservedId } from "../../registry/admission.ts";
import { PACKAGE_ROOT } from "../../store/layout.ts";
import { TYPES_FILE, typesOf } from "./types.ts";

export interface Scaffolded {
  id: string;
  dir: string;
  files: string[];
  /** A project's own files, which were there already. */
  kept: string[];
  /** Commands that work at once, from the current folder. */
  next: string[];
}

const PLACEHOLDER = "PLUGIN_ID";
/** Leaves room for a capability's suffix. */
const MAX_ID_LENGTH = 100;

/** Writes a template's files. If one of the plugin's own is there already, it writes none. */
export function scaffold(dir: string, template: string, id = idFor(dir)): Scaffolded {
  if (!ID_PATTERN.test(id) || id.length > MAX_ID_LENGTH) {
    const rule = `Start with a letter, and use at most ${MAX_ID_LENGTH} letters, digits, "_", ".", ":" and "-".`;
    throw new GloveboxError("INVALID_INPUT", `--id cannot be ${JSON.stringify(id)}. ${rule}`);
  }
  const own = readTemplate(template, id);
  const manifest = parseManifest(own.get("plugin.yaml") ?? "", "plugin.yaml", DEFAULT_LIMITS);
  refuseReservedId(manifest);
  if (own.get("index.ts")?.includes(TYPES_FILE)) own.set(TYPES_FILE, typesOf(manifest));

  const isTaken = (name: string) => lstatSync(join(dir, name), { throwIfNoEntry: false }) !== undefined;
  try {
    const taken = [...new Set([...MANIFEST_FILES, ...own.keys()])].filter(isTaken);
    if (taken.length > 0) {
      throw new GloveboxError("CONFLICT", `${dir} holds ${taken.join(", ")} already. Choose another folder.`);
    }
    mkdirSync(dir, { recursive: true });
    const project = projectFiles(realpathSync(dir), manifest);
    const kept = Object.keys(project).filter(isTaken);
    const files = [...own, ...Object.entries(project).filter(([name]) => !kept.includes(name))];
    for (const [name, content] of files) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), content, { flag: "wx" });
    }
    return { id, dir: resolve(dir), files: files.map(([name]) => name), kept, next: firstCommands(dir, manifest) };
  } catch (cause) {
    if (cause instanceof GloveboxError) throw cause;
    throw new GloveboxError("INVALID_INPUT", `${dir} cannot be written: ${messageOf(cause)}`, { cause });
  }
}

function idFor(dir: string): string {
  const name = basename(resolve(dir)).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = name.match(/[a-z\d_]+/g) ?? [];
  return (/^[a-z]/.test(words[0] ?? "") ? words : ["plugin", ...words]).join("-").slice(0, MAX_ID_LENGTH);
}

function readTemplate(template: string, id: string): Map<string, string> {
  const root = join(PACKAGE_ROOT, "templates", template);
  const names = readdirSync(root, { recursive: true, encoding: "utf8" }).sort();
  return new Map(
    names
      .filter((name) => statSync(join(root, name)).isFile())
      .map((name) => [name, readFileSync(join(root, name), "utf8").replaceAll(PLACEHOLDER, id)]),
  );
}

function firstCommands(dir: string, { id, type, permissions, capabilities: [first] }: Manifest): string[] {
  const grants = permissions.map((name) => ` --grant ${id}=${name}`).join("");
  const authority = type === "evaluator" ? ` --trust ${id}` : grants;
  const run = `glovebox run ${shellWord(join(dir, "contract.yaml"))}${authority}`;
  if (!first?.example) return [run];
  const input = shellWord(JSON.stringify(first.example));
  return [`glovebox call ${first.id} --plugin ${shellWord(dir)} --input ${input}${authority}`, run];
}

function projectFiles(folder: string, manifest: Manifest): Record<string, string> {
  const { devDependencies: versions } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));
  const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;
  const commands = [...firstCommands(".", manifest), "glovebox dev", "glovebox check", "glovebox pack ."];
  return {
    "package.json": json({
      name: manifest.id.toLowerCase().replaceAll(":", "-"),
      private: true,
      type: "module",
      scripts: { test: "vitest run", typecheck: "tsc" },
      devDependencies: {
        // A path to this very copy: by name alone, npm would fetch whatever its registry calls glovebox.
        glovebox: `file:${relative(folder, PACKAGE_ROOT) || "."}`,
        ...Object.fromEntries(["@types/node", "typescript", "vitest"].map((name) => [name, versions[name]])),
      },
    }),
    "tsconfig.json": json({
      compilerOptions: {
        ...{ target: "es2023", lib: ["es2023"], module: "nodenext", types: ["node"], strict: true },
        ...{ noUncheckedIndexedAccess: true, allowImportingTsExtensions: true, skipLibCheck: true, noEmit: true },
      },
    }),
    ".gitignore": "node_modules/\n*.zip\n",
    "README.md": [
      `# ${manifest.id}\n\n${manifest.description}\n\n\`\`\`sh`,
      ...["npm install", "npm test", "npm run typecheck", ...commands.map((command) => `npx ${command}`)],
      "```\n\n`package.json` links to the Glovebox that made this folder. If either moves, correct that path.\n",
    ].join("\n"),
  };
}
