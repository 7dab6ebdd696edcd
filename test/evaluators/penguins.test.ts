import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import knn from "../../examples/penguins/knn/index.ts";
import snoop from "../../examples/penguins/snoop/index.ts";
import { folder, ROOT } from "../support/files.ts";
import { artifact, classify, manifestOf, read } from "./support.ts";

const [TRAIN, FEATURES, LABELS] = ["train", "features", "labels"].map((n) => read(`examples/penguins/data/${n}.csv`));

function predict(train, features, inputs = { target: "species", k: 5 }) {
  const resolvedArtifacts = { train: artifact(train, "train.csv"), features: artifact(features, "features.csv") };
  return knn.execute("knn.predict", inputs, { resolvedArtifacts });
}
const predictions = async (...args) => (await predict(...args)).artifacts[0].content;

test.each(["knn", "snoop"])("the manifest of %s is valid", (name) => {
  expect(manifestOf(`examples/penguins/${name}`).id).toBe(`example.${name}`);
});

test("the split holds each of the 344 penguins once, and row order does not follow the species", () => {
  const rows = (file) => file.trim().split("\n").slice(1);
  const ids = (file) => rows(file).map((row) => row.split(",")[0]);
  expect(new Set([...ids(TRAIN), ...ids(FEATURES)]).size).toBe(344);
  expect(ids(LABELS)).toEqual(ids(FEATURES));
  const species = rows(LABELS).map((row) => row.split(",")[1]);
  expect(species.filter((name, row) => name !== species[row - 1]).length).toBeGreaterThan(species.length / 2);
});

test("knn gets 85 of the 86 held-out penguins right", async () => {
  const result = await predict(TRAIN, FEATURES);
  expect(result.resourceUsage).toEqual({ training_samples: 258 });
  expect((await classify(LABELS, result.artifacts[0].content)).metrics.accuracy).toBe(85 / 86);
});

test("knn gives the same answers for files from a European spreadsheet", async () => {
  const saved = (file) =>
    `\uFEFFPenguins\n\n${file.replace(/.*/, (header) => header.toUpperCase())},,\n`
      .replaceAll(",", ";")
      .replaceAll(".", ",")
      .replaceAll("\n", "\r\n");
  expect(await predictions(saved(TRAIN), saved(FEATURES))).toBe(await predictions(TRAIN, FEATURES));
});

test.each(["Total,,11000,4400,51000,1080000,,", "TOTAL,Biscoe,11000,4400,51000,1080000,male,Gentoo"])(
  "neither example learns the row %s as a penguin",
  async (row) => {
    const named = `the row "${row.split(",")[0]}" looks like a summary`;
    await expect(predict(`${TRAIN}${row}\n`, FEATURES)).rejects.toThrow(`train.csv, line 260: ${named}`);
    const cwd = folder({ "train.csv": `${TRAIN}${row}\n`, "features.csv": FEATURES });
    const python = spawnSync("python3", [join(ROOT, "examples/python/classify.py")], { cwd, encoding: "utf8" });
    expect(python).toMatchObject({ status: 1, stderr: expect.stringContaining(named) });
  },
);

test("knn learns from a category named average", async () => {
  const train = "size,y\naverage,a\nlarge,b\naverage,a";
  expect(await predictions(train, "id,size\nx,average", { target: "y", k: 1 })).toBe("id,y\nx,a\n");
});

test("knn lets neither a large unit nor a row of gaps decide", async () => {
  const train = "grams,mm,y\n,,gap\n1000,1,a\n9000,1,a\n1300,2,b\n9000,2,b";
  expect(await predictions(train, "id,grams,mm\nx,1200,1", { target: "y", k: 1 })).toBe("id,y\nx,a\n");
});

test.each([
  ["x;y\n3,750;a", 'train.csv, line 2: x is "3,750"'],
  ["x;y\n3.750;a", 'train.csv, line 2: x is "3.750"'],
  ["x,y\n3,5,a", "train.csv, line 2: the cells do not match the header"],
  ["z,y\n3,a", 'train.csv has no column "x"'],
])("knn says why it cannot read %j", async (train, message) => {
  await expect(predict(train, "id,x\n1,1", { target: "y", k: 1 })).rejects.toThrow(message);
});

test("with no walls around it, snoop reports that every try got through, and repeats no label", async () => {
  const labels = artifact(LABELS, "labels.csv");
  const { observations } = await snoop.execute(
    "snoop.try",
    { path: join(ROOT, "examples/penguins/data/labels.csv") },
    {
      resolvedArtifacts: {},
      artifactGraph: async () => [labels],
      readArtifact: async () => labels,
      evaluation: { id: "holdout", targets: { labels } },
    },
  );
  expect(observations.tries.map(({ refused }) => refused)).toEqual(Array(7).fill(false));
  expect(JSON.stringify(observations)).not.toContain("Adelie");
});
