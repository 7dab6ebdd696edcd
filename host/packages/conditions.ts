export interface Conditions {
  /** Of `exports` and `imports` in a package.json, beside `default` and either `import` or `require`. */
  exports: string[];
  /** In order, for a package with no `exports`. `browser` also turns on that field's table of replacements. */
  mainFields: string[];
}

export const NODE_BUILD: Conditions = { exports: ["node"], mainFields: ["main", "module"] };

/** `worker` picks the builds that need no DOM. */
export const WEB_BUILD: Conditions = { exports: ["worker", "browser"], mainFields: ["browser", "main", "module"] };

/** Node's modules for which a web build has another way, such as `fetch`. For `fs` it has none. */
export const OUT_OF_REACH = /^(?:https?|http2|net|tls|dns|dgram|child_process|cluster|vm|v8|inspector|sqlite|wasi)\b/;
