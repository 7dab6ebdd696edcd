import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { KiB, limitExceeded } from "../../../src/limits.ts";
import type { Jail } from "../../walls/index.ts";
import type { CallContext, ServiceEnvironment } from "../context.ts";
import { PATH } from "../files/index.ts";
import { authorisePath, grantedFolders } from "../files/locate.ts";
import { type ServiceGroup, service } from "../service.ts";
import { Shares } from "../stores/shares.ts";
import { Workspace } from "../stores/workspace.ts";
import { Streams } from "../streams.ts";
import { Program } from "./program.ts";

/** Under `programs`, and as a grant's target: any program. */
const ANY = "*";
/** Arguments and variables together. Linux takes no one string that is longer. */
const COMMAND_BYTES = 127 * KiB;

const word = z.string().refine((text) => !text.includes("\0"), "cannot hold a NUL character");
const ID = z.object({ id: z.int() });
const RUN = z.object({
  id: z.int(),
  program: word.min(1).max(4096),
  args: z.array(word),
  options: z.strictObject({
    cwd: PATH.default("."),
    env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), word).default({}),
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

function authoriseProgram(call: CallContext, program: string): void {
  const names = (list: string[]) => list.includes(program) || list.includes(ANY);
  call.authorise({
    permission: "system_call",
    action: `run ${quote(program)}`,
    target: program,
    isDeclared: names(call.plugin.manifest.programs),
    covers: (targets) => !targets || names(targets),
  });
}

function unjailing({ plugin }: CallContext): string {
  const { id } = plugin.manifest;
  return `To give it your whole account: glovebox plugins unjail ${id} (or --unjailed ${id} for one command)`;
}

function requireUnjailed(call: CallContext, action: string): void {
  if (call.plugin.authority.unjailed) return;
  const problem = `${call.plugin.manifest.id} may not ${action}: the operator has not unjailed it.`;
  throw new GloveboxError("PERMISSION_DENIED", `${problem}\n${unjailing(call)}`);
}

function jailFor(call: CallContext, asksForNone: boolean): Jail | undefined {
  if (asksForNone) return void requireUnjailed(call, "run a program outside the jail");
  const { jail, jailProblem } = call.environment.walls();
  if (jail || call.plugin.authority.unjailed) return jail;
  const problem = `${call.plugin.manifest.id} runs programs, and this machine has no jail for them.`;
  throw new GloveboxError("JAIL_MISSING", `${problem} ${jailProblem}\n${unjailing(call)}`);
}

/** `ctx.exec`. */
export function create({ limits }: ServiceEnvironment): ServiceGroup {
  const shares = new Shares(limits);

  const run = service(RUN, async (call, { id, program, args, options }, stdin) => {
    authoriseProgram(call, program);
    const jail = jailFor(call, options.unjailed);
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
    for (const folder of granted) authorisePath(call, "list", folder);
    const started = new Program(call, { ...options, program, args, stdin, jail, granted, memoryMb }, shares);
    programs.set(id, started);
    return { value: await started.ended };
  });

  return {
    requests: {
      run,
      cancel: service(ID, (call, { id }) => {
        call.state(Programs).get(id)?.stop(new GloveboxError("CANCELLED", "The program was cancelled."));
        return {};
      }),
      output: service(ID, async (call, { id }) => {
        const programs = call.state(Programs);
        const program = programs.get(id);
        await program?.ended.catch(() => {});
        if (!program || programs.get(id) !== program) return { value: [] };
        programs.delete(id);
        const offer = (chunks: Buffer[]) => (chunks.length ? call.state(Streams).offer([Buffer.concat(chunks)]) : null);
        return { value: program.output.chunks.map(offer) };
      }),
      workspace: async (call) => {
        const action = "learn where its workspace is";
        call.authorise({ permission: "system_call", action });
        requireUnjailed(call, action);
        return { value: await call.state(Workspace).root() };
      },
    },
  };
}
