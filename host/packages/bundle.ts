import { FlattenMap, originalPositionFor, type TraceMap } from "@jridgewell/trace-mapping";
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { KiB } from "../../src/limits.ts";
import { BUNDLE_FILE } from "../../src/protocol/bundle.ts";
import { printable } from "../../src/values/text.ts";
import { sha256 } from "../store/part.ts";
import { readContainer, writeContainer } from "./container.ts";
import type { Files } from "./names.ts";

/** A plugin, ready to run. Nothing that happens on disk changes it. */
export interface Bundle {
  readonly manifest: Manifest;
  /** SHA-256, in hex, over the manifest, the assets, the sources and where each import led. */
  readonly digest: string;
  /** One expression, which gives a `BundleFunction`. For Python, the plugin's files as JSON. */
  readonly code: string;
  /** As JSON text, decoded when it is asked for. */
  readonly sourceMap: string;
  readonly assets: ReadonlyMap<string, Uint8Array>;
  /** The SHA-256 of the manifest, and of each source and asset. */
  readonly fileHashes: ReadonlySet<string>;
}

/** The part of a bundle that takes esbuild to make. */
export interface BundledCode {
  code: string;
  sourceMap: Buffer;
  codeDigest: string;
  hashes: string[];
}

export function assemble(manifest: Manifest, manifestBytes: Uint8Array, assets: Files, bundled: BundledCode): Bundle {
  const manifestHash = sha256(manifestBytes);
  const assetHashes = [...assets].map(([name, content]) => [name, sha256(content)] as const);
  const digest = sha256(JSON.stringify([manifestHash, assetHashes, bundled.codeDigest]));
  const hashes = [manifestHash, ...assetHashes.map(([, hash]) => hash), ...bundled.hashes];
  return frozen({ manifest, digest, code: bundled.code, assets, fileHashes: new Set(hashes) }, bundled.sourceMap);
}

/** For a wrapped server, whose code is not bundled. */
export function emptyBundle(manifest: Manifest, digest: string): Bundle {
  return frozen({ manifest, digest, code: "", assets: new Map(), fileHashes: new Set() }, Buffer.alloc(0));
}

function frozen(fields: Omit<Bundle, "sourceMap">, sourceMap: Buffer): Bundle {
  return Object.freeze({
    ...fields,
    get sourceMap() {
      return sourceMap.toString();
    },
  });
}

interface Header {
  manifest: Manifest;
  digest: string;
  assets: string[];
  fileHashes: string[];
}

export function serializeBundle({ manifest, digest, code, sourceMap, assets, fileHashes }: Bundle): Uint8Array {
  const header: Header = { manifest, digest, assets: [...assets.keys()], fileHashes: [...fileHashes] };
  return writeContainer("bundle", header, [Buffer.from(code), Buffer.from(sourceMap), ...assets.values()]);
}

/** Only for bytes from the kernel's own store: the digest in them is believed. */
export function deserializeBundle(bytes: Uint8Array): Bundle {
  const container = readContainer("bundle", Buffer.from(bytes));
  const [code, sourceMap, ...contents] = container?.parts ?? [];
  if (!container || !code || !sourceMap) {
    throw new GloveboxError("ARTIFACT_CORRUPT", "A stored plugin is damaged. Run: glovebox verify");
  }
  const { manifest, digest, assets: names, fileHashes } = container.header as Header;
  const assets = new Map(names.map((name, index) => [name, contents[index] as Buffer]));
  return frozen({ manifest, digest, code: code.toString(), assets, fileHashes: new Set(fileHashes) }, sourceMap);
}

const MAX_STACK_LENGTH = 64 * KiB;
const MAX_LINE_LENGTH = KiB;
const MAX_FRAMES = 50;
const FRAME = new RegExp(String.raw`^ +at (?:(.*) \(|async )?${BUNDLE_FILE}:([1-9]\d{0,8}):([1-9]\d{0,8})\)?$`);
/** Anything else, such as the labels that bundling gives to modules, is left out. */
const FUNCTION_NAME = /^(?:async |new )?(?:[gs]et )?[\p{ID_Continue}$#.<>]{1,200}(?: \[as [\w$]+\])?$/u;

const maps = new WeakMap<Bundle, TraceMap>();

/** The frames of a raw stack that lie in the plugin's sources, one a line, with no message before them. */
export function mapStack(bundle: Bundle, rawStack: string): string {
  // Code that is not bundled has no map, and its runtime has kept only the plugin's own frames.
  if (!maps.has(bundle) && bundle.sourceMap === "") return printable(rawStack.slice(-MAX_STACK_LENGTH));
  const frames: string[] = [];
  for (const text of rawStack.slice(-MAX_STACK_LENGTH).split("\n")) {
    const match = text.length <= MAX_LINE_LENGTH && FRAME.exec(text);
    if (!match) continue;
    const [, name = "", line, column] = match;
    const at = originalPositionFor(mapOf(bundle), { line: Number(line), column: Number(column) - 1 });
    if (!at.source) continue;
    const place = `${printable(at.source)}:${at.line}:${at.column + 1}`;
    frames.push(FUNCTION_NAME.test(name) ? `    at ${name} (${place})` : `    at ${place}`);
    if (frames.length === MAX_FRAMES) break;
  }
  return frames.join("\n");
}

function mapOf(bundle: Bundle): TraceMap {
  const map = maps.get(bundle) ?? new FlattenMap(bundle.sourceMap);
  maps.set(bundle, map);
  return map;
}
