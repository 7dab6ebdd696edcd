// The process of one entrant in one row. It shares no heap, compiled code or event loop with another.
let trial;

const COMMANDS = {
  async open({ trial: name, ...task }) {
    const [file, kind] = name.split(".");
    trial = await (await import(`../trials/${file}.mjs`))[kind](task);
  },
  /** Apart from `open`, since it measures, and so needs the machine to itself. */
  choose: () => trial.choose?.(),
  round: (forMs) => trial.round(forMs),
  close: () => trial?.close?.(),
};

process.on("message", async ([command, argument]) => {
  try {
    process.send({ value: await COMMANDS[command](argument) });
  } catch (error) {
    process.send({ error: error.message });
  }
});
process.on("disconnect", () => process.exit());
