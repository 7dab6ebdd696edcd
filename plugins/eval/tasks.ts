import { Classes, isFraction, refuseGaps } from "./classes.ts";
import { Fault, quote } from "./fault.ts";
import { type Header, sameName } from "./header.ts";
import type { Labels, Split } from "./labels.ts";
import { classificationMetrics, type Metrics, probabilityMetrics, regressionMetrics } from "./metrics.ts";
import { parseNumber, readNumbers } from "./numbers.ts";
import { ANY_OTHER, nameClasses, readProbabilities } from "./probabilities.ts";
import { type Column, pick, requireFilled, type Table } from "./table.ts";

/** What one evaluator does with predictions, once it has read the labels. */
export interface Scorer {
  /** The columns of the predictions that it reads. */
  choose(header: Header): number[];
  /** Reads every row, held back or not, so that a fault in any is told in the attempt. Then scores the given rows. */
  read(predictions: Table): (rows: number[]) => Metrics;
}

export interface Settings {
  exact: boolean;
  side: Split["rows"];
}

/** Reads the values of the labels, and throws a Fault if they are unsound. */
export type Task = (labels: Labels, settings: Settings) => Scorer;

export const regression: Task = ({ scored }) => {
  const truth = readNumbers(scored);
  return {
    choose: (header) => oneColumn(header, scored.name),
    read(table) {
      const predicted = readNumbers(filledColumn(table));
      return (rows) => regressionMetrics(truth, pick(predicted, rows));
    },
  };
};

export const classification: Task = (labels, settings) => {
  const { scored, feedback } = labels;
  const { classes, truth } = readClasses(labels, settings);
  return {
    choose: (header) => oneColumn(header, scored.name),
    read(table) {
      const column = filledColumn(table);
      const predicted = classes.read(column);
      return (rows) => {
        if (settings.side !== "held_back") refuseProbabilities(column, rows, feedback);
        return classificationMetrics(truth, pick(predicted, rows));
      };
    },
  };
};

export const probability: Task = (labels, settings) => {
  const { scored } = labels;
  const { classes, truth } = readClasses(labels, settings);
  const soft = settings.exact ? undefined : [...new Set(scored.cells)].find(isFraction);
  if (soft) {
    const fix =
      "Give the class of each row or, if this is the name of one, give the evaluation the input classes: exact.";
    throw new Fault(
      "BAD_ROW",
      `${quote(soft)} looks like a probability. ${fix}`,
      scored.lines[scored.cells.indexOf(soft)],
    );
  }
  return {
    choose: (header) => (header.others.length > 0 ? header.others : oneColumn(header, scored.name)),
    read(table) {
      const given = readProbabilities(table, scored.name);
      return (rows) => {
        const byClass = nameClasses(given, labels, classes);
        const positions = new Map([...byClass.keys()].map((name, at) => [name, at]));
        const columns = [...byClass.values()].map((values) => pick(values, rows));
        // A class that has no column was given no chance.
        const positionOf = (name: string) => {
          if (!positions.has(name))
            positions.set(name, positions.get(ANY_OTHER) ?? columns.push(rows.map(() => 0)) - 1);
          return positions.get(name) as number;
        };
        return probabilityMetrics(truth.map(positionOf), columns);
      };
    },
  };
};

function readClasses({ scored, feedback }: Labels, { exact, side }: Settings): { classes: Classes; truth: string[] } {
  // One side alone may lack the words that show NA to be a class.
  if (side === "all" && !exact) refuseGaps(scored);
  const classes = new Classes(feedback, exact);
  return { classes, truth: classes.readLabels(scored) };
}

/** The only column beside the ids or, among several, the one that is named as the labels' is. */
function oneColumn({ names, others, line }: Header, labelName: string): number[] {
  const nameAt = (at: number) => names[at] as string;
  const values = others.filter((at) => !sameName(nameAt(at), "id"));
  const meant = values.length === 1 ? values : values.filter((at) => sameName(nameAt(at), labelName));
  if (meant.length === 1) return meant;
  const fix = `Keep the ids and one other named column, or name exactly one ${quote(labelName)}.`;
  throw new Fault("BAD_HEADER", `The header is ${quote(names.join(", "))}. ${fix}`, line);
}

function filledColumn({ ids, columns }: Table): Column {
  const [column] = columns as [Column];
  requireFilled(column, ids);
  return column;
}

/** All that this tells of the labels is whether some class is a number between 0 and 1, or a percentage. */
function refuseProbabilities({ cells, lines }: Column, rows: number[], labels: Column): void {
  const given = [...new Set(pick(cells, rows))];
  const numberIn = (cell: string) => parseNumber(cell.replace(/\s*%$/, ""));
  const isShare = (cell: string) => isFraction(cell) || (cell.endsWith("%") && numberIn(cell) >= 0);
  const fraction = given.find(isShare);
  if (!fraction || given.some((cell) => Number.isNaN(numberIn(cell)))) return;
  if ([...new Set(labels.cells)].some(isShare)) return;
  const message = `${quote(fraction)} looks like a probability. Predict classes, or score with eval.probability.`;
  throw new Fault("NOT_CLASSES", message, lines[cells.indexOf(fraction)]);
}
