import { expect } from "vitest";
import { jailTest } from "../support/jail.ts";
import { sharedScorer, task } from "./support.ts";

const VALUES = `[None, True, 0, -2**200, 2**53, 1.0, -0.0, 1e300, float("inf"), float("nan"), 1-2j, "é\\ud800\\0", b"\\0\\xff",
  bytearray(b"a"), (), (1, [2, (3,)]), {1, (2, 3)}, frozenset({1}), {(1, 2): {None: []}, 1.5: "", "ref": 0}, ["ref", 0],
  10**5000 > 1, list(range(50_000))]`;

/** Name → the body of `check`, and a sample that must pass it. */
const CROSSING = {
  "values keep their types, both ways": [
    `for value in ${VALUES}:\n    assert candidate(value) == repr(value) and repr(candidate(value, back=True)) == repr(value)
assert candidate(10**5000, back=True) == 10**5000`,
    "def f(value, back=False): return value if back else repr(value)",
  ],
  "a subclass crosses as its base type's data": [
    `counts, order, point, level, odd = candidate()
assert type(counts) is dict and counts == {"a": 2} and list(order) == [2, 1]
assert type(point) is tuple and point == (1, 2) and type(level) is int and level == 3 and odd == [1]`,
    `import collections as c, enum
class Odd(list):
    def __iter__(self): return iter([9])
def f():
    order = c.OrderedDict({1: 0, 2: 0})
    order.move_to_end(1)
    return c.Counter("aa"), order, c.namedtuple("P", "x y")(1, 2), enum.IntEnum("L", "a b c").c, Odd([1])`,
  ],
  "changes to arguments are made in place": [
    `row, table, seen = [3, 1], {"old": 1}, set()
rows = [row, row]
assert candidate(rows, table, seen) is rows
assert rows == [[1, 3], [1, 3], []] and rows[0] is row and table == {"new": row} and seen == {1}`,
    "def f(rows, table, seen):\n    rows[0].sort(); rows.append([]); table.clear(); table['new'] = rows[1]; seen.add(1)\n    return rows",
  ],
  "a value may hold itself": [
    "loop = candidate()\nassert loop[0] is loop",
    "def f():\n    a = []\n    a.append(a)\n    return a",
  ],
  "exceptions keep their types": [
    `import statistics
for name, kind in [("key", KeyError), ("own", ValueError), ("prompt", Empty), ("module", statistics.StatisticsError)]:
    try:
        candidate(name)
        assert False
    except kind as error:
        assert error.args == (name,)`,
    `import statistics
class Own(ValueError): pass
class Empty(Exception): pass
def f(name): raise {"key": KeyError, "own": Own, "prompt": Empty, "module": statistics.StatisticsError}[name](name)`,
  ],
  "a generator gives its items as they are asked for": [
    "import itertools\nassert list(itertools.islice(candidate(None), 3)) == [0, 1, 2] and list(candidate(2)) == [0, 1]",
    "import itertools\ndef f(stop): yield from itertools.islice(itertools.count(), stop)",
  ],
  "any other object has its truth and its items, equals nothing, and can be handed back": [
    `match, keys, empty = candidate()
assert match and not empty and match != match and match != True and sorted(keys) == sorted(keys) == ["a"]
assert candidate(match) == "b"`,
    'import re\ndef f(match=None): return match[0] if match else (re.search("b", "abc"), {"a": 1}.keys(), range(0))',
  ],
  "a sample may print, use threads and define dataclasses": [
    "assert candidate() == [1]",
    `import dataclasses, threading
@dataclasses.dataclass
class Box: items: "list"
def f():
    print("x" * 200_000)
    box = Box([])
    thread = threading.Thread(target=box.items.append, args=[1]); thread.start(); thread.join()
    return box.items
if __name__ == "__main__": raise SystemExit`,
  ],
};

const cases = (id, more, ...list) => ({ task_id: id, entry_point: "f", cases: list, ...more });
const JS = { language: "javascript" };
const shared = sharedScorer([
  ...Object.entries(CROSSING).map(([name, [body]]) => task(name, body, "class Empty(Exception): pass\n")),
  task("follows", "assert candidate(2) == 4", "def f(n):"),
  cases("sorts", {}, { args: [[2, 1]], expected: { first: 2, all: [1, 2], ok: true } }),
  cases("sorts.js", JS, { args: [[2, 1]], expected: { first: 2, all: [1, 2], ok: true } }),
  cases(
    "echo",
    {},
    { stdin: "a b\nc\n", stdout: "a b\r\nc" },
    { stdin: "é".repeat(99_999), stdout: "é".repeat(99_999) },
  ),
  cases("echo.js", JS, { stdin: "a b\nc\n", stdout: "a b \nc\n\n" }),
]);

for (const [name, [, sample]] of Object.entries(CROSSING)) {
  jailTest(name, async () => {
    expect(await shared.result(name, sample)).toBe("passed");
    expect(await shared.result(name, "def f(*args, **options): pass")).toMatch(/^(wrong|error)$/);
  });
}

jailTest("a completion follows its prompt, with or without a Markdown fence", async () => {
  const body = "\n    return 2 * n\n";
  const whole = "\n    pass\ndef f(n):\n    return n + n";
  const inText = '\n    """\n```\nf(1)\n```\n"""\n    return 2 * n';
  const fenced = [
    `\`\`\`python\n${body}\`\`\``,
    `Here:\r\n\`\`\`py\r\n${whole}\r\n\`\`\`\r\nDone.`,
    `${body}\`\`\`\nDone.`,
  ];
  for (const completion of [body, inText, `\`\`\`\n${body}`, ...fenced]) {
    expect(await shared.scorer.check({ taskId: "follows", completion }), completion).toEqual({
      passed: true,
      result: "passed",
    });
  }
});

jailTest("a fence in a string or docstring is part of the program, whether or not the program is fenced", async () => {
  const fence = "```";
  const bodies = [
    `\n    text = """\n${fence}\nf(1)\n${fence}\n"""\n    return n * text.count("${fence}")\n`,
    `\n    mark = '"""'\n    text = """\n${fence}py\n${fence}\n"""\n    return n * text.count("${fence}")\n`,
    `\n    # Not ${"'".repeat(3)} but:\n    ${"'".repeat(3)}\n~~~\n    ${"'".repeat(3)}\n    return 2 * n\n`,
    '\n    ticks, glob = "`", "/*"\n    return 4 * n // 2',
  ];
  for (const body of bodies) {
    const fenced = [`Here's \`f\`:\n${fence}python\n${body}\n${fence}\nIt's done.`, `${fence}\n${body}${fence}`];
    for (const completion of [body, `${body}\n${fence}\nDone.`, ...fenced]) {
      expect((await shared.scorer.check({ taskId: "follows", completion })).result, completion).toBe("passed");
    }
  }
});

jailTest("cases are compared as JSON, and each sample gets their arguments unchanged", async () => {
  const python = (ok) =>
    `def f(a):\n    first = a[0]\n    a.sort()\n    return {"all": tuple(a), "first": float(first), "ok": ${ok}}`;
  const results = [];
  for (const ok of ["True", "True", "1", "True, 'more': 0", "object()", "1 / 0"])
    results.push(await shared.result("sorts", python(ok)));
  expect(results).toEqual(["passed", "passed", "wrong", "wrong", "wrong", "error"]);
});

jailTest("a JavaScript sample may declare or export its function", async () => {
  const body = "(a) { return { first: a[0], all: a.sort(), ok: true }; }";
  const expected = {
    [`function f${body}`]: "passed",
    [`module.exports = { async f${body} };`]: "passed",
    [`import "node:util";\nexport function f${body}`]: "passed",
    "const f = () => new Proxy(new (class {})(), { get: (_, key) => (key === 'then' ? undefined : 1) });": "wrong",
    "const f = () => process.exit(0);": "error",
    "require('fs').writeSync(3, '\\0\\0\\0\\1f'); process.exit(0);": "error",
    "const f = (": "error",
  };
  for (const [source, result] of Object.entries(expected))
    expect(await shared.result("sorts.js", source), source).toBe(result);
});

jailTest("a program's output is compared without trailing white space, and it must end well", async () => {
  const echo = "import sys\nprint(sys.stdin.read(), end='  \\n\\n')";
  const expected = [
    ["echo", echo, "passed"],
    ["echo", "import threading\nthreading.Thread(target=lambda: print(open(0).read())).start()", "passed"],
    ["echo", "out = open(1, 'w')\nout.write(open('/dev/stdin').read())\nif __name__ == '__main__': exit()", "passed"],
    ["echo", `print(end=' ')\n${echo}`, "wrong"],
    ["echo", `${echo}\nexit(1)`, "error"],
    ["echo", "while True: print('a' * 9999)", "error"],
    ["echo.js", "console.log(require('fs').readFileSync('/dev/stdin', 'utf8'))", "passed"],
    ["echo.js", "require('readline').createInterface({ input: process.stdin }).on('line', console.log)", "passed"],
    ["echo.js", "console.log('a b\\nc'); throw new Error()", "error"],
    ["echo.js", "for (;;) require('fs').writeSync(1, 'a'.repeat(99999))", "error"],
  ];
  for (const [id, source, result] of expected) expect(await shared.result(id, source), source).toBe(result);
});
