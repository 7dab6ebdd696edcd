export default require<{ strict: object }>("assert/build/assert.js");
