// The main job: score a plugin on labels that it cannot reach, then watch a second one try for them.
// It drives the command line, so it shows just what you would see by typing the commands yourself.
import { spawnSync } from "node:child_process";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";

const cli = fileURLToPath(new URL("cli.js", import.meta.resolve("glovebox")));
const here = (name) => relative(".", fileURLToPath(new URL(name, import.meta.url)));

function glovebox(args, stdout) {
  console.log(`\n$ glovebox ${args.join(" ")}\n`);
  const done = spawnSync(process.execPath, [cli, ...args, ...process.argv.slice(2)], {
    stdio: ["ignore", stdout, process.stdout],
    encoding: "utf8",
  });
  if (done.status === 0) return done.stdout;
  process.stdout.write(done.stdout ?? "");
  process.exit(done.status ?? 1);
}

glovebox(["run", here("contract.yaml")], "inherit");

const { tries } = JSON.parse(glovebox(["run", here("snoop.yaml"), "--json"], "pipe")).steps[0].observations;
console.log("\nA second plugin tried for the labels:");
for (const each of tries) {
  // The words are the plugin's own, so nothing in them may steer the terminal.
  const words = `${each.try}: ${each.detail}`.replace(/\p{Cc}+/gu, " ");
  console.log(`  ${each.refused ? "refused" : "ALLOWED"}  ${words}`);
}
if (!tries.every((each) => each.refused)) process.exit(1);
