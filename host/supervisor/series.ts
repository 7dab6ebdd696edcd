import { ProtocolError } from "../../src/protocol/frames.ts";
import { ANSWERS, ENTER, type PerCall, RETURNED, SERIES, type ToKernel } from "../../src/protocol/messages.ts";
import { answersIn, MAX_SERIES_CALLS, readSlate, SLATES } from "../../src/protocol/slate.ts";

interface Open {
  first: number;
  count: number;
  slate: number;
  /** How many of its answers have been passed on. */
  taken: number;
}

/** Turns a series into the messages that its calls would have sent one by one, so that the same rules judge them. */
export class SeriesReader {
  readonly #receive: (message: PerCall) => void;
  #open: Open | undefined;

  constructor(receive: (message: PerCall) => void) {
    this.#receive = receive;
  }

  /** The slate that the process is writing on, if any. */
  get slate(): number | undefined {
    return this.#open?.slate;
  }

  push(message: ToKernel): void {
    const open = this.#open;
    if (message[0] === ANSWERS) {
      if (!open) throw new ProtocolError("answers outside a series");
      this.#open = undefined;
      this.#take(open, answersIn(message[1], open.count));
    } else if (open) {
      throw new ProtocolError("a message in the middle of a series");
    } else if (message[0] === SERIES) {
      const [, first, count, slate] = message;
      if (slate >= SLATES) throw new ProtocolError("a series on no known slate");
      if (count > MAX_SERIES_CALLS) throw new ProtocolError(`a series of ${count} calls`);
      this.#receive([ENTER, first]);
      this.#open = { first, count, slate, taken: 0 };
    } else {
      this.#receive(message);
    }
  }

  /** Takes the answers on the open slate. They come again when the series ends, and are then skipped. */
  pushSlate(bytes: Buffer): void {
    if (this.#open) this.#take(this.#open, readSlate(bytes, this.#open.first, this.#open.count));
  }

  #take(series: Open, answers: string[]): void {
    for (; series.taken < answers.length; series.taken++) {
      const call = series.first + series.taken;
      this.#receive([RETURNED, call, answers[series.taken] as string]);
      this.#receive([ENTER, call + 1]);
    }
  }
}
