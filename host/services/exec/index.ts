import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import { withoutNul as word } from "../../../src/formats/shape.ts";
import { KiB, limitExceeded } from "../../../src/limits.ts";
import { programJail, requireUnjailed } from "../../authority/guard.ts";
import type { CallContext, ServiceEnvironment } from "../context.ts";
import { grantedFolders, PATH } from "../files/locate.ts";
import { listOf, type ServiceGroup, service, tableOf } from "../service.ts";
import { Shares } from "../stores/shares.ts";
import { Workspace } from "../stores/workspace.ts";
import { Streams } from "../streams.ts";
import { Program } from "./program.ts";

/** Arguments and variables together. Linux takes no one string that is longer. */
const COMMAND_BYTES = 127 * KiB;
/** More than this many cannot fit. */
const MAX_WORDS = Math.floor(COMMAND_BYTES / 3);

const ID = z.object({ id: z.int() });
const RUN = z.object({
  id: z.int(),
  program: word.min(1).max(4096),
  args: listOf(word, MAX_WORDS),
  options: z.strictObject({
    cwd: PATH.default("."),
    env: tableOf(word, MAX_WORDS)
      .refine(
        (env) => Object.keys(env).every((name) => /^[A-Za-z_]\w*$/.test(name)),
        "has a key that is no variable's name",
      )
      .default({}),
    stdoutFile: PATH.optional(),
    stderrFile: PATH.optional(),
    timeoutMs: z.int32().positive().optional(),
    memoryMb: z.int().positive().optional(),
    unjailed: z.boolean().default(false),
  }),
});

/** One call's programs, by the plugin's numbers. Each counts until its output has been taken. */
class Programs extends Map<number, Program> {
  constructor(call: CallContext) {
    super();
    call.signal.addEventListener("abort", () => {
      for (const program of this.values()) program.stop(call.signal.reason);
    });
  }

  async end(): Promise<void> {
    await Promise.allSettled([...this.values()].map(({ ended }) => ended));
  }
}

/** `ctx.exec`. */
export function create({ limits, memory, walls }: ServiceEnvironment): ServiceGroup {
  const shares = Shares.of("program", { limits, memory });

  const run = service("exec.run", RUN, async ({ call, args: { id, program, args, options }, bytes: stdin, permit }) => {
    const { authority } = call.plugin;
    if (options.unjailed) requireUnjailed(authority, "run a program outside the jail");
    const jail = options.unjailed ? undefined : programJail(authority, walls());
    const ceiling = call.plugin.settings.memoryMb;
    const { memoryMb = ceiling } = options;
    if (memoryMb > ceiling) {
      const problem = `A program cannot have ${memoryMb} MiB: the plugin's own limit is ${ceiling} MiB`;
      throw new GloveboxError("LIMIT_EXCEEDED", `${problem} (limits.memory_mb).`);
    }
    if (Buffer.byteLength(JSON.stringify([args, options.env])) > COMMAND_BYTES) {
      throw new GloveboxError(
        "LIMIT_EXCEEDED",
        "A program's arguments and variables pass 127 KiB. Use stdin or a file.",
      );
    }
    const programs = call.state(Programs);
    if (programs.has(id) || programs.size >= limits.programsAtOnce) {
      throw limitExceeded("The call runs too many programs at once", limits, "programsAtOnce");
    }
    const granted = grantedFolders(call, "file_read");
    for (const path of granted) permit.also("files.list", { path });
    const started = new Program(call, { ...options, program, args, stdin, jail, granted, memoryMb }, shares);
    programs.set(id, started);
    return { value: await started.ended };
  });

  return {
    services: [
      run,
      service("exec.cancel", ID, ({ call, args: { id } }) => {
        call.state(Programs).get(id)?.stop(new GloveboxError("CANCELLED", "The program was cancelled."));
        return {};
      }),
      service("exec.output", ID, async ({ call, args: { id } }) => {
        const programs = call.state(Programs);
        const program = programs.get(id);
        await program?.ended.catch(() => {});
        if (!program || programs.get(id) !== program) return { value: [] };
        programs.delete(id);
        const offer = (chunks: Buffer[]) =>
          chunks.length ? call.state(Streams).offerBytes(Buffer.concat(chunks)) : null;
        return { value: program.output.chunks.map(offer) };
      }),
      service("exec.workspace", z.unknown(), async ({ call }) => {
        requireUnjailed(call.plugin.authority, "learn where its workspace is");
        return { value: await call.state(Workspace).root() };
      }),
    ],
  };
}
