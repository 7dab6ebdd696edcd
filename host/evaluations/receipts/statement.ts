// What a receipt says. Nothing in it may let a reader confirm a guess at the targets. See docs/receipts.md.
import { createHmac, type KeyObject } from "node:crypto";
import { GloveboxError } from "../../../src/errors.ts";
import { canonical } from "../../../src/formats/schema.ts";
import type { Producer } from "../../../src/values/artifact.ts";
import type { JsonObject } from "../../../src/values/json.ts";
import type { Store } from "../../store/index.ts";
import { randomId, sha256 } from "../../store/part.ts";
import { openEnvelope, type Receipt, signEnvelope } from "./envelope.ts";

const PREDICATE_TYPE = "urn:glovebox:receipt:v1";

interface File {
  name: string;
  sha256: string;
}

/** One evaluation, as the kernel knows it. */
export interface Scored {
  id: string;
  /** Receipts that give the same one share a salt. Absent: a salt of this receipt's own. */
  saltId?: string;
  evaluator: Producer & { capability: string };
  /** Name → SHA-256. */
  targets: Record<string, string>;
  settings: JsonObject;
  /** Settings that might tell about the targets, such as a seed. */
  privateSettings?: JsonObject | undefined;
  /** One for each attempt that counts. `holdsAnswers`: whoever guesses its files has guessed the targets. */
  results: { submitted: Record<string, File>; attempt: number; outcome: JsonObject; holdsAnswers?: boolean }[];
}

export interface ReceiptEvaluation {
  id: string;
  evaluator: Producer & { capability: string };
  salt_id: string;
  /** Name → salted commitment. */
  targets: Record<string, string>;
  settings: JsonObject;
  private_settings?: string;
  results: (JsonObject & { submitted: Record<string, string>; attempt: number })[];
}

/** An in-toto Statement. */
export interface ReceiptStatement {
  _type: string;
  subject: { name: string; digest: { sha256: string } }[];
  predicateType: string;
  predicate: {
    kind: "score" | "run" | "leaderboard";
    issued_at: string;
    chain_head: { seq: number; hash: string };
    run?: JsonObject;
    evaluations: ReceiptEvaluation[];
  };
}

export const commitment = (salt: string, hash: string): string => sha256(salt + hash);

/** Publishing one salt tells nothing of the key, or of any other salt. */
export function saltOf(key: KeyObject, saltId: string): string {
  return createHmac("sha256", key.export({ type: "pkcs8", format: "der" }))
    .update(`salt ${saltId}`)
    .digest("hex");
}

export async function issueReceipt(
  store: Store,
  about: Pick<ReceiptStatement["predicate"], "kind" | "run">,
  scored: Scored[],
): Promise<Receipt> {
  const key = await store.ownKeys.forReceipts();
  const salted = scored.map(({ saltId = randomId(), ...each }) => ({ ...each, saltId, salt: saltOf(key, saltId) }));
  // The plain hash of a submission that is a target, or that holds the answers, would confirm a guess at them.
  const hidden = new Map(
    salted.flatMap(({ targets, results, salt }) => {
      const answers = results.flatMap(({ submitted, holdsAnswers }) => (holdsAnswers ? Object.values(submitted) : []));
      const hashes = [...Object.values(targets), ...answers.map(({ sha256 }) => sha256)];
      return hashes.map((hash) => [hash, commitment(salt, hash)] as const);
    }),
  );
  const digestOf = ({ sha256 }: File) => hidden.get(sha256) ?? sha256;

  const files = scored.flatMap(({ results }) => results.flatMap(({ submitted }) => Object.values(submitted)));
  const subjects = new Map(
    files.map((file) => [file.sha256 + file.name, { name: file.name, digest: { sha256: digestOf(file) } }]),
  );
  if (subjects.size === 0) throw new GloveboxError("CONFLICT", "No file has a score, so there is no receipt to give.");

  const evaluations = salted.map(({ id, evaluator, saltId, salt, targets, settings, privateSettings, results }) => ({
    ...{ id, evaluator, salt_id: saltId, targets: mapValues(targets, (hash) => commitment(salt, hash)), settings },
    ...(privateSettings && { private_settings: commitment(salt, sha256(canonical(privateSettings))) }),
    results: results.map(({ submitted, attempt, outcome }) => ({
      ...{ submitted: mapValues(submitted, digestOf), attempt },
      ...outcome,
    })),
  }));
  const statement: ReceiptStatement = {
    _type: "https://in-toto.io/Statement/v1",
    subject: [...subjects.values()],
    predicateType: PREDICATE_TYPE,
    predicate: { ...about, issued_at: new Date().toISOString(), chain_head: store.events.head(), evaluations },
  };
  return signEnvelope(statement, key);
}

/** Checks the signature, and gives what the receipt says. It needs no kernel and no data folder. */
export function verifyReceipt(receipt: unknown, publicKey: string): ReceiptStatement {
  const statement: ReceiptStatement = JSON.parse(openEnvelope(receipt, publicKey));
  if (statement?.predicateType === PREDICATE_TYPE) return statement;
  throw new GloveboxError("INVALID_INPUT", `The signature holds, but the statement is not of type ${PREDICATE_TYPE}.`);
}

function mapValues<From, To>(table: Record<string, From>, change: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, change(value)]));
}
