import { writeSync } from "node:fs";
import { createRequire } from "node:module";
import { FENCE_BYTES, JOURNAL_FD } from "../../src/protocol/journal.ts";
import { CELL, readSlate, SLATE_BYTES, SLATES, slateAt, TEXT_AT } from "../../src/protocol/slate.ts";

const [PROT_READ, PROT_WRITE, MAP_SHARED] = [1, 2, 1];

/** The little of koffi that is used. */
interface Koffi {
  load(library: null): { func(declaration: string): (...args: unknown[]) => bigint };
  view(address: bigint, length: number): ArrayBuffer;
}

/** Each makes a new buffer over the same memory, which can be moved into an isolate. */
interface Mapping {
  slate(number: number): ArrayBuffer;
  /** Read-only, so that no isolate can change what another sees. */
  fence(): ArrayBuffer;
}

function mapJournal(koffiPath: string): Mapping {
  const koffi: Koffi = createRequire(__filename)(koffiPath);
  const mmap = koffi.load(null).func("void *mmap(void *, size_t, int, int, int, long)");
  const map = (length: number, protection: number) => {
    const address = mmap(null, length, protection, MAP_SHARED, JOURNAL_FD, 0);
    if (BigInt.asIntN(64, address) === -1n) throw new Error("The journal cannot be mapped.");
    return address;
  };
  const [whole, fence] = [map(slateAt(SLATES), PROT_READ | PROT_WRITE), map(FENCE_BYTES, PROT_READ)];
  return {
    slate: (number) => koffi.view(whole + BigInt(slateAt(number)), SLATE_BYTES),
    fence: () => koffi.view(fence, FENCE_BYTES),
  };
}

/** One instance's slate, as the process sees it. */
export class Slate {
  readonly number: number;
  readonly #mapping: Mapping;
  readonly #bytes: Buffer;
  readonly #cells: Uint32Array;

  constructor(number: number, mapping: Mapping) {
    this.number = number;
    this.#mapping = mapping;
    const memory = mapping.slate(number);
    this.#bytes = Buffer.from(memory);
    this.#cells = new Uint32Array(memory, 0, TEXT_AT / 4);
  }

  /** The slate and the fence, for the instance. */
  buffers(): [slate: ArrayBuffer, fence: ArrayBuffer] {
    return [this.#mapping.slate(this.number), this.#mapping.fence()];
  }

  /** In this order, so that the kernel never takes the last series' answers for this one's. */
  open(first: number): void {
    Atomics.store(this.#cells, CELL.length, 0);
    Atomics.store(this.#cells, CELL.first, first);
    this.#cells[CELL.open] = 1;
  }

  close(first: number, count: number): string[] {
    this.#cells[CELL.open] = 0;
    return readSlate(this.#bytes, first, count);
  }
}

/** Lends slates, each to one instance at a time. Nothing is loaded or mapped before the first. */
export class Slates {
  readonly #koffiPath: string | undefined;
  #free: number[];
  #mapping: Mapping | undefined;

  constructor(koffiPath: string | undefined) {
    this.#koffiPath = koffiPath;
    this.#free = koffiPath ? Array.from({ length: SLATES }, (_, number) => number) : [];
  }

  lend(): Slate | undefined {
    const number = this.#free.shift();
    if (number === undefined) return undefined;
    try {
      this.#mapping ??= mapJournal(this.#koffiPath as string);
      // This wipes the last holder's answers. It also makes the file long enough, or fails if there is no room.
      const written = writeSync(JOURNAL_FD, Buffer.alloc(SLATE_BYTES), 0, SLATE_BYTES, slateAt(number));
      return written === SLATE_BYTES ? new Slate(number, this.#mapping) : undefined;
    } catch {
      // Calls then go in one at a time, which is only slower.
      this.#free = [];
      return undefined;
    }
  }

  /** Only once the holder's isolate is gone. */
  takeBack({ number }: Slate): void {
    this.#free.unshift(number);
  }
}
