import { lstatSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { MANIFEST_FILES, type Manifest, parseManifest } from "../../../src/formats/manifest.ts";
import { ID_PATTERN } from "../../../src/formats/shape.ts";
import { shellWord } from "../../../src/formats/wording.ts";
import { DEFAULT_LIMITS } from "../../../src/limits.ts";
import { refuseReservedId } from "../../registry/admission.ts";
import { cannotWrite } from "../../store/files.ts";
import { PACKAGE_ROOT } from "../../store/layout.ts";
import { typesFormat, typesOf } from "./types.ts";

export interface Scaffolded {
  id: string;
  dir: string;
  files: string[];
  /** A project's own files, which were there already. */
  kept: string[];
  /** Commands that work at once, from the current folder. */
  next: string[];
}

export type Language = "typescript" | "python";

const PLACEHOLDER = "PLUGIN_ID";
/** Leaves room for a capability's suffix. */
const MAX_ID_LENGTH = 100;

const FOR_PYTHON = Object.entries({
  "index.ts": "main.py",
  "plugin.types.ts": "plugin_types.py",
  "ctx.": "context.",
  "node_modules/glovebox": PACKAGE_ROOT,
});

/** Writes a template's files. If one of the plugin's own is there already, it writes none. */
export function scaffold(dir: string, template: string, language: Language, id = idFor(dir)): Scaffolded {
  if (!ID_PATTERN.test(id) || id.length > MAX_ID_LENGTH) {
    const rule = `Start with a letter, and use at most ${MAX_ID_LENGTH} letters, digits, "_", ".", ":" and "-".`;
    throw new GloveboxError("INVALID_INPUT", `--id cannot be ${JSON.stringify(id)}. ${rule}`);
  }
  const own = readTemplate(template, language, id);
  const manifest = parseManifest(own.get("plugin.yaml") ?? "", "plugin.yaml", DEFAULT_LIMITS);
  refuseReservedId(manifest);
  // An executor gets a job, and not its inputs.
  if (manifest.type !== "executor") own.set(typesFormat(manifest).file, typesOf(manifest));

  const isTaken = (name: string) => lstatSync(join(dir, name), { throwIfNoEntry: false }) !== undefined;
  try {
    const taken = [...new Set([...MANIFEST_FILES, ...own.keys()])].filter(isTaken);
    if (taken.length > 0) {
      throw new GloveboxError("CONFLICT", `${dir} holds ${taken.join(", ")} already. Choose another folder.`);
    }
    mkdirSync(dir, { recursive: true });
    const project = (language === "python" ? pythonProject : npmProject)(realpathSync(dir), manifest);
    const kept = Object.keys(project).filter(isTaken);
    const files = [...own, ...Object.entries(project).filter(([name]) => !kept.includes(name))];
    for (const [name, content] of files) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), content, { flag: "wx" });
    }
    return { id, dir: resolve(dir), files: files.map(([name]) => name), kept, next: firstCommands(dir, manifest) };
  } catch (cause) {
    throw cannotWrite(dir, cause);
  }
}

function idFor(dir: string): string {
  const name = basename(resolve(dir)).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = name.match(/[a-z\d_]+/g) ?? [];
  return (/^[a-z]/.test(words[0] ?? "") ? words : ["plugin", ...words]).join("-").slice(0, MAX_ID_LENGTH);
}

/** A template has code in both languages. Its other files are written for TypeScript. */
function readTemplate(template: string, language: Language, id: string): Map<string, string> {
  const root = join(PACKAGE_ROOT, "templates", template);
  const names = readdirSync(root, { recursive: true, encoding: "utf8" }).sort();
  const [foreign, changes] = language === "python" ? [/\.(ts|pyc)$/, FOR_PYTHON] : [/\.pyc?$/, []];
  const read = (name: string) =>
    [[PLACEHOLDER, id] as const, ...changes].reduceRight(
      (text, [from, to]) => text.replaceAll(from, () => to),
      readFileSync(join(root, name), "utf8"),
    );
  return new Map(
    names
      .filter((name) => !foreign.test(name) && statSync(join(root, name)).isFile())
      .map((name) => [name, read(name)]),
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

function authorCommands(manifest: Manifest): string[] {
  return [...firstCommands(".", manifest), "glovebox dev", "glovebox check", "glovebox pack ."];
}

/** `link` is the file that holds the path of this Glovebox. */
function readme({ id, description }: Manifest, commands: string[], link: string): string {
  const note = `\`${link}\` links to the Glovebox that made this folder. If either moves, correct that path.`;
  return `# ${id}\n\n${description}\n\n\`\`\`sh\n${commands.join("\n")}\n\`\`\`\n\n${note}\n`;
}

/** The sandbox provides the SDK. Tests and editors find it by path, since a package of that name would be another's. */
function pythonProject(folder: string, manifest: Manifest): Record<string, string> {
  const sdk = relative(folder, join(PACKAGE_ROOT, "dist", "sandbox", "python"));
  return {
    "pyproject.toml": [
      `[tool.pytest.ini_options]\npythonpath = [".", ${JSON.stringify(sdk)}]\n`,
      `[tool.pyright]\nextraPaths = [${JSON.stringify(sdk)}]\n`,
      `[tool.mypy]\nmypy_path = ${JSON.stringify(`$MYPY_CONFIG_FILE_DIR/${sdk}`)}\n`,
      "[tool.ruff]\nline-length = 120\n",
    ].join("\n"),
    ".gitignore": "__pycache__/\n.venv/\n*.zip\n",
    "README.md": readme(manifest, ["python3 -m pytest", ...authorCommands(manifest)], "pyproject.toml"),
  };
}

function npmProject(folder: string, manifest: Manifest): Record<string, string> {
  const { devDependencies: versions } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));
  const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;
  const commands = authorCommands(manifest).map((command) => `npx ${command}`);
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
    "README.md": readme(manifest, ["npm install", "npm test", "npm run typecheck", ...commands], "package.json"),
  };
}
