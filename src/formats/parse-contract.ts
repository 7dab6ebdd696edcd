import type { Limits } from "../limits.ts";
import type { ArtifactReference, Contract, ContractReasoner, StepFile } from "./contract.ts";
import { checkContract } from "./contract-rules.ts";
import { CONTRACT, type WrittenContract } from "./contract-shape.ts";
import { Document } from "./document.ts";
import { readShape } from "./shape.ts";

/** Reads a run contract. Throws `INVALID_CONTRACT`, with one `file:line: cause. Fix` for each problem. */
export function parseContract(text: string, file: string, limits: Limits): Contract {
  const document = new Document(text, file, "INVALID_CONTRACT", limits);
  const written = readShape(document, CONTRACT, document.value);
  document.throwProblems();
  const contract = toContract(written as WrittenContract, document);
  checkContract(document, contract, limits);
  document.throwProblems();
  return contract;
}

function toContract(written: WrittenContract, source: Document): Contract {
  const [first, second] = Object.keys(written.evaluations);
  const onlyEvaluation = second === undefined ? first : undefined;
  return {
    name: written.name,
    description: written.description,
    plugins: written.plugins,
    artifacts: written.artifacts,
    evaluations: mapTable(written.evaluations, (evaluation) => ({
      evaluator: evaluation.evaluator,
      targets: mapTable(evaluation.targets, ({ path = "", from }) =>
        from ? (toReference(from) as StepFile) : { path },
      ),
      inputs: evaluation.inputs,
      artifacts: mapTable(evaluation.artifacts, toReference),
      maxCalls: evaluation.max_calls,
      significantDigits: evaluation.significant_digits,
      ...(evaluation.holdout !== undefined && { holdout: evaluation.holdout }),
      ...(evaluation.best && { best: evaluation.best }),
    })),
    steps: written.steps.map(({ for_each: forEach, resources, ...step }) => ({
      ...step,
      ...(forEach && { forEach }),
      ...(resources && { resources: { cpus: resources.cpus, memoryMb: resources.memory_mb } }),
      artifacts: mapTable(step.artifacts, toReference),
    })),
    ...(written.reasoner && { reasoner: toReasoner(written.reasoner) }),
    budget: written.budget,
    acceptance: written.acceptance.map((criterion) =>
      onlyEvaluation && !criterion.step ? { evaluation: onlyEvaluation, ...criterion } : criterion,
    ),
    source,
  };
}

function toReasoner({ max_steps: maxSteps, ...rest }: NonNullable<WrittenContract["reasoner"]>): ContractReasoner {
  return { ...rest, maxSteps };
}

function toReference(text: string): ArtifactReference {
  const slash = text.indexOf("/");
  return slash === -1 ? { key: text } : { step: text.slice(0, slash), file: text.slice(slash + 1) };
}

function mapTable<From, To>(table: Record<string, From>, convert: (item: From) => To): Record<string, To> {
  const entries = Object.entries(table).map(([key, item]) => [key, convert(item)]);
  return Object.setPrototypeOf(Object.fromEntries(entries), null);
}
