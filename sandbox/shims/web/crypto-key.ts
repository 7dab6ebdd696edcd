import type { Bytes } from "../shared/bytes.ts";
import { cloners } from "../shared/cloning.ts";
import { coded, tag } from "../shared/define.ts";

/** A key as it crosses to the process. It lives in the isolate, so the process keeps nothing. */
export type KeyMaterial = { type: "secret" | "public" | "private"; material: Bytes };
export type KeyRecord = KeyMaterial & { algorithm: { name: string }; extractable: boolean; usages: string[] };

const records = new WeakMap<object, KeyRecord>();

export const recordOf = (key: unknown): KeyRecord | undefined => records.get(key as object);

export function keyFrom(record: KeyRecord): CryptoKey {
  const key = Object.create(CryptoKey.prototype);
  records.set(key, record);
  return key;
}

export class CryptoKey {
  constructor() {
    throw coded(new TypeError("Illegal constructor"), "ERR_ILLEGAL_CONSTRUCTOR");
  }

  get type(): string | undefined {
    return recordOf(this)?.type;
  }

  get algorithm(): object | undefined {
    return recordOf(this)?.algorithm;
  }

  get extractable(): boolean | undefined {
    return recordOf(this)?.extractable;
  }

  get usages(): string[] | undefined {
    return recordOf(this)?.usages;
  }
}

tag(CryptoKey);
cloners.push((value) => {
  const record = recordOf(value);
  return record && keyFrom(record);
});
