// Results as Markdown tables, padded so that they also read well on a terminal.
const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export function amount(value, unit) {
  if (value === undefined || value === null) return "";
  if (unit === "ms" && value < 1) return `${figure(value * 1000)} µs`;
  return `${figure(value)}${/^[%×]/.test(unit) ? "" : " "}${unit}`;
}

export function table(header, rows) {
  const widths = header.map((name, at) => Math.max(3, name.length, ...rows.map((row) => row[at]?.length ?? 0)));
  const line = (cells) => `| ${widths.map((width, at) => (cells[at] ?? "").padEnd(width)).join(" | ")} |`;
  return [header, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

export function rowTable({ name, title, unit, results }) {
  const cells = results.map((result) => [
    result.name,
    result.error ? "failed" : amount(result.median, unit),
    amount(result.p99_ms, "ms"),
    result.spread === undefined ? "" : `${Math.round(result.spread * 100)}%`,
    amount(result.cpu_ms, "ms"),
  ]);
  const remarks = results.flatMap(({ name: entrant, error, restless }) => [
    ...(error ? [`${entrant} failed: ${error}`] : []),
    ...(restless ? [`${entrant} did not come to rest between rounds, so it may have slowed the others.`] : []),
  ]);
  const figures = table(["", "Median", "p99", "Spread", "CPU a call"], cells);
  return [`**${title}** (\`${name}\`)`, figures, ...remarks].join("\n\n");
}

export function goalTable({ rows, quick }) {
  const cells = rows.flatMap((row) =>
    row.goals.map(({ title, of, against, bound, value, must, aim, holds, is_difference }) => {
      const show = (number) => amount(number, against && !is_difference ? "×" : row.unit);
      const median = (name) => amount(row.results.find((result) => result.name === name)?.median, row.unit);
      const verdict = holds ? "yes" : "NO";
      return [
        `${row.title}${of === "glovebox" ? "" : `: ${of}`}`,
        against ? `${median(of)}; ${against} ${median(against)}` : title,
        value === null ? "not measured" : show(value),
        `${bound === "at most" ? "≤" : "≥"}${show(must)}${aim === undefined ? "" : ` (${show(aim)})`}`,
        quick ? "not judged" : verdict,
      ];
    }),
  );
  return cells.length > 0 ? table(["Work", "Medians", "Result", "Must (aim)", "Holds"], cells) : "";
}

export function conditions({ machine, versions, rounds, round_ms, date }) {
  const { cpu, cores, memory_gib, system, jailed, busy_before } = machine;
  const software = Object.entries(versions).map(([name, version]) => `${name} ${version}`);
  return (
    `Measured on ${date}: ${cpu}, ${cores} cores, ${memory_gib} GiB, ${system}, ${jailed ? "jailed" : "with NO jail"}. ` +
    `The machine was ${Math.round(busy_before * 100)}% busy before the run. ` +
    `Rounds: ${rounds}, of ${round_ms} ms. ${software.join(", ")}.`
  );
}
