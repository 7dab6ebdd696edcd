export default require<object>("punycode/punycode.js");
