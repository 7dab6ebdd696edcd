import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { KiB, limitExceeded } from "../../../src/limits.ts";
import type { Jail } from "../../walls/index.ts";
import { PATH } from "../files/index.ts";
import { authorisePath, grantedFolders } from "../files/locate.ts";
import { type ServiceEnvironment, type ServiceGroup, service } from "../service.ts";
import type { Session } from "../session.ts";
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
  constructor(session: Session) {
    super();
    session.signal.addEventListener("abort", () => {
      for (const program of this.values()) program.stop(session.signal.reason);
    });
  }

  async end(): Promise<void> {
    await Promise.allSettled([...this.values()].map(({ ended }) => ended));
  }
}

function authoriseProgram(session: Session, program: string): void {
  const names = (list: string[]) => list.includes(program) || list.includes(ANY);
  session.authorise({
    permission: "system_call",
    action: `run ${quote(program)}`,
    target: program,
    isDeclared: names(session.plugin.manifest.programs),
    covers: (targets) => !targets || names(targets),
  });
}

function unjailing({ plugin }: Session): string {
  const { id } = plugin.manifest;
  return `To give it your whole account: glovebox plugins unjail ${id} (or --unjailed ${id} for one command)`;
}

function requireUnjailed(session: Session, action: string): void {
  if (session.plugin.authority.unjailed) return;
  const problem = `${session.plugin.manifest.id} may not ${action}: the operator has not unjailed it.`;
  throw new GloveboxError("PERMISSION_DENIED", `${problem}\n${unjailing(session)}`);
}

function jailFor(session: Session, asksForNone: boolean): Jail | undefined {
  if (asksForNone) return void requireUnjailed(session, "run a program outside the jail");
  const { jail, jailProblem } = session.services.environment.walls();
  if (jail || session.plugin.authority.unjailed) return jail;
  const problem = `${session.plugin.manifest.id} runs programs, and this machine has no jail for them.`;
  throw new GloveboxError("JAIL_MISSING", `${problem} ${jailProblem}\n${unjailing(session)}`);
}

/** `ctx.exec`. */
export function create({ limits }: ServiceEnvironment): ServiceGroup {
  const shares = new Shares(limits);

  const run = service(RUN, async (session, { id, program, args, options }, stdin) => {
    authoriseProgram(session, program);
    const jail = jailFor(session, options.unjailed);
    const ceiling = session.plugin.settings.memoryMb;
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
    const programs = session.state(Programs);
    if (programs.has(id) || programs.size >= limits.programsAtOnce) {
      throw limitExceeded("The call runs too many programs at once", limits, "programsAtOnce");
    }
    const granted = grantedFolders(session, "file_read");
    for (const folder of granted) authorisePath(session, "list", folder);
    const started = new Program(session, { ...options, program, args, stdin, jail, granted, memoryMb }, shares);
    programs.set(id, started);
    return { value: await started.ended };
  });

  return {
    requests: {
      run,
      cancel: service(ID, (session, { id }) => {
        session.state(Programs).get(id)?.stop(new GloveboxError("CANCELLED", "The program was cancelled."));
        return {};
      }),
      output: service(ID, async (session, { id }) => {
        const programs = session.state(Programs);
        const program = programs.get(id);
        await program?.ended.catch(() => {});
        if (!program || programs.get(id) !== program) return { value: [] };
        programs.delete(id);
        const offer = (chunks: Buffer[]) =>
          chunks.length ? session.state(Streams).offer([Buffer.concat(chunks)]) : null;
        return { value: program.output.chunks.map(offer) };
      }),
      workspace: async (session) => {
        const action = "learn where its workspace is";
        session.authorise({ permission: "system_call", action });
        requireUnjailed(session, action);
        return { value: await session.state(Workspace).root() };
      },
    },
  };
}
