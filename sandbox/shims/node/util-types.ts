const types = require<object>("util/support/types.js");

const tagged = (name: string) => (value: unknown) => Object.prototype.toString.call(value) === `[object ${name}]`;

export default {
  ...types,
  isCryptoKey: tagged("CryptoKey"),
  isKeyObject: tagged("KeyObject"),
  isModuleNamespaceObject: tagged("Module"),
  // Only the engine can tell these apart, and the package throws when asked.
  isProxy: () => false,
  isExternal: () => false,
};
