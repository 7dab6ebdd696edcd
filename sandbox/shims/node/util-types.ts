const types = require<object>("util/support/types.js");

const tagged = (name: string) => (value: unknown) => Object.prototype.toString.call(value) === `[object ${name}]`;

/** A built-in's own method throws for any other object, whatever its tag or prototype. */
const accepted = (method: (...args: never[]) => unknown) => (value: unknown) => {
  // Throwing is slow, so the commonest answers come without it.
  if (typeof value !== "object" || !value || Array.isArray(value)) return false;
  if (Object.getPrototypeOf(value) === Object.prototype) return false;
  try {
    Reflect.apply(method, value, []);
    return true;
  } catch {
    return false;
  }
};

// An async function gives the engine's own promise, even after a package has replaced the global.
const NativePromise = (async () => {})().constructor;

export default {
  ...types,
  isMap: accepted(Map.prototype.has),
  isSet: accepted(Set.prototype.has),
  isWeakMap: accepted(WeakMap.prototype.has),
  isWeakSet: accepted(WeakSet.prototype.has),
  isDate: accepted(Date.prototype.getTime),
  isPromise: (value: unknown) => value instanceof NativePromise,
  isRegExp: tagged("RegExp"),
  isFloat16Array: tagged("Float16Array"),
  // A subclass may give itself another tag.
  isNativeError: (value: unknown) => (Error as unknown as { isError(value: unknown): boolean }).isError(value),
  isCryptoKey: tagged("CryptoKey"),
  isKeyObject: tagged("KeyObject"),
  isModuleNamespaceObject: tagged("Module"),
  // Only the engine can tell these apart, and the package throws when asked.
  isProxy: () => false,
  isExternal: () => false,
};
