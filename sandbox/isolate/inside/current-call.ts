// An isolate has no AsyncLocalStorage, and one promise can wake the code of many calls. But `await` and `then` both
// read a promise's `constructor` first. A getter there adds a reaction just ahead of theirs, which names their call.
import { NO_CALL } from "../../../src/protocol/messages.ts";

// Taken now, since plugin code may replace them.
const NativePromise = Promise;
const { then } = Promise.prototype;
const { apply, defineProperty } = Reflect;
const settled = Promise.resolve();

/** Whose code is running. Promises are followed only in calls that begin beside another, so a lone call pays nothing. */
export class CurrentCall {
  /** `NO_CALL` where it is not known. The call may have ended. */
  id = NO_CALL;
  /** The call that all code of this turn is known to belong to, if there is one. */
  ofTurn = NO_CALL;
  live = 0;
  /** The live call that began alone. Any turn may wake its code unannounced. */
  #unfollowed: number | undefined;
  #isInstalled = false;
  #isReacting = false;
  #hasFollowed = false;

  begin(call: number): void {
    if (this.live++ === 0) this.#unfollowed = call;
    else if (!this.#isInstalled) this.#install();
    this.enter(call);
  }

  end(call: number): void {
    this.live--;
    if (this.#unfollowed === call) this.#unfollowed = undefined;
  }

  /** A turn begins with this call's code. */
  enter(call: number): void {
    this.id = this.ofTurn = call;
    if (this.#unfollowed === undefined || this.#unfollowed === call) return;
    this.ofTurn = NO_CALL;
    this.#react(settled, this.#leave);
  }

  readonly #leave = (): void => {
    this.#switchTo(this.ofTurn);
  };

  #switchTo(call: number): void {
    this.id = call;
    // The last code may have awaited a settled promise. What is queued from here on must not pass for its own.
    if (this.#hasFollowed) this.#react(settled, this.#leave);
    this.#hasFollowed = false;
  }

  #follow(promise: unknown): void {
    const owner = this.id;
    if (this.#isReacting || owner === this.#unfollowed) return;
    this.#hasFollowed = true;
    // By then the plugin's own reaction has been added, so this one comes just after it.
    this.#react(settled, () => this.#react(promise, this.#leave));
    this.#react(promise, () => {
      this.#switchTo(owner);
      if (owner !== this.ofTurn) this.ofTurn = NO_CALL;
    });
  }

  #react(promise: unknown, reaction: () => void): void {
    this.#isReacting = true;
    try {
      apply(then, promise, [reaction, reaction]);
    } catch {
      // It only inherits from `Promise.prototype`.
    }
    this.#isReacting = false;
  }

  #install(): void {
    this.#isInstalled = true;
    const follow = (promise: unknown) => this.#follow(promise);
    defineProperty(NativePromise.prototype, "constructor", {
      configurable: true,
      get() {
        follow(this);
        return NativePromise;
      },
      set(value) {
        defineProperty(this, "constructor", { value, writable: true, configurable: true });
      },
    });
  }
}
