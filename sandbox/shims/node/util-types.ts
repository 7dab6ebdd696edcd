const types = require<object>("util/support/types.js");

const tagged = (name: string) => (value: unknown) => Object.prototype.toString.call(value) === `[object ${name}]`;

export default {
  ...types,
  isDate: tagged("Date"),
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
