import crypto from "./crypto.js";
import node from "./node.js";
import web from "./web.js";

/** Claim → code that must give the same JSON in an isolate as in Node. */
export default { ...web, ...node, ...crypto };
