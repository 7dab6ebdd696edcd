// Plain data between a candidate and its evaluator, as docs/protocol.md describes it. Python's side is _plain.py.
import type { Json } from "../values/json.ts";

export type Node = Json;
export type CandidateRequest = [verb: string, subject: string, args: Node[], named: Record<string, Node>];
/** `kinds` are the classes of what was thrown, the narrowest first. `value` then holds its arguments. */
export type CandidateReply = [kinds: [module: string, name: string][] | null, value: Node, changes: Node[][]];

type Container = unknown[] | Set<unknown> | Map<unknown, unknown> | Record<string, unknown>;

const isRecord = (value: object) => [null, Object.prototype].includes(Object.getPrototypeOf(value));
const toHex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** A dictionary gives keys and values in turn. */
export function membersOf(container: Container): unknown[] {
  if (Array.isArray(container) || container instanceof Set) return Array.from(container);
  if (container instanceof Uint8Array) return Array.from(container);
  return (container instanceof Map ? [...container] : Object.entries(container)).flat();
}

/** One request and its reply. Both sides number the mutable containers in it alike, so each crosses once. */
export class Exchange {
  readonly containers: Container[] = [];
  readonly #numbers = new Map<unknown, number>();
  readonly #encodeOther: (value: unknown) => Node;
  readonly #decodeOther: (node: Node[]) => unknown;

  constructor(encodeOther: (value: unknown) => Node, decodeOther: (node: Node[]) => unknown) {
    this.#encodeOther = encodeOther;
    this.#decodeOther = decodeOther;
  }

  readonly encode = (value: unknown): Node => {
    if (value === undefined || value === null) return null;
    if (typeof value === "string" || typeof value === "boolean") return value;
    if (typeof value === "bigint") return ["int", value.toString(16)];
    if (typeof value === "number" || value instanceof Number) {
      const number = Number(value);
      if (Object.is(number, -0)) return ["float", "-0"];
      return Number.isSafeInteger(value) || Math.abs(number % 1) > 0 ? number : ["float", String(number)];
    }
    if (typeof value !== "object") return this.#encodeOther(value);
    if (value instanceof Uint8Array) return ["bytes", toHex(value)];
    if (Array.isArray(value) && Object.isFrozen(value)) return ["tuple", ...membersOf(value).map(this.encode)];
    const number = this.#numbers.get(value);
    if (number !== undefined) return ["ref", number];
    const tag = tagOf(value);
    if (!tag && Symbol.iterator in value && "next" in value) {
      return ["items", ...Array.from(value as Iterable<unknown>, this.encode)];
    }
    if (!tag) return this.#encodeOther(value);
    return [tag, ...membersOf(this.#number(value as Container)).map(this.encode)];
  };

  readonly decode = (node: Node): unknown => {
    if (typeof node !== "object" || node === null) return node;
    if (!Array.isArray(node)) throw new TypeError("not plain data");
    const [tag, ...parts] = node;
    const text = typeof parts[0] === "string" ? parts[0] : "";
    switch (tag) {
      case "list":
        return this.fill(this.#number([]), parts);
      case "set":
        return this.fill(this.#number(new Set()), parts);
      case "dict":
      case "map": {
        const isNamed = tag === "dict" && parts.every((part, at) => at % 2 === 1 || typeof part === "string");
        return this.fill(this.#number(isNamed ? {} : new Map()), parts);
      }
      case "bytearray":
        return this.#number(Uint8Array.from(parts as number[]) as unknown as Container);
      case "bytes":
        return Uint8Array.from(text.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
      case "tuple":
        return Object.freeze(parts.map(this.decode));
      case "items":
        return parts.map(this.decode);
      case "frozenset":
        return new Set(parts.map(this.decode));
      case "ref":
        return this.container(parts[0]);
      case "int":
        return text.startsWith("-") ? -BigInt(`0x${text.slice(1)}`) : BigInt(`0x${text}`);
      case "float":
        return Number(text);
      case "complex":
        return { real: this.decode(parts[0] ?? 0), imag: this.decode(parts[1] ?? 0) };
      default:
        return this.#decodeOther(node);
    }
  };

  /** Forgets the containers of a value that could not be encoded to its end. */
  rewind(count: number): void {
    for (const container of this.containers.splice(count)) this.#numbers.delete(container);
  }

  container(number: unknown): Container {
    const found = typeof number === "number" && this.containers[number];
    if (!found) throw new TypeError("not plain data");
    return found;
  }

  fill(container: Container, nodes: Node[]): Container {
    const values = nodes.map(this.decode);
    if (Array.isArray(container)) {
      container.length = 0;
      for (const value of values) container.push(value);
    } else if (container instanceof Set) {
      container.clear();
      for (const value of values) container.add(value);
    } else if (container instanceof Map) {
      container.clear();
      for (let at = 0; at < values.length; at += 2) container.set(values[at], values[at + 1]);
    } else {
      for (const key of Object.keys(container)) delete container[key];
      // Defined and not assigned, since a key may be `__proto__`.
      const field = { enumerable: true, writable: true, configurable: true };
      for (let at = 0; at < values.length; at += 2) {
        Object.defineProperty(container, String(values[at]), { ...field, value: values[at + 1] });
      }
    }
    return container;
  }

  #number(container: Container): Container {
    this.#numbers.set(container, this.containers.push(container) - 1);
    return container;
  }
}

function tagOf(value: object): string | undefined {
  if (Array.isArray(value)) return "list";
  if (value instanceof Set) return "set";
  if (value instanceof Map) return "map";
  return isRecord(value) ? "dict" : undefined;
}
