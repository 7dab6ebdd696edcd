// An isolate cannot follow a value across `await`. So a store can be made, and found empty, but never entered.
import { refusal, withRefusals } from "../shared/refusal.ts";

type Callable = (...args: unknown[]) => unknown;

class AsyncLocalStorage {
  getStore(): undefined {}
  disable(): void {}

  run(): never {
    throw refusal("AsyncLocalStorage.run");
  }

  enterWith(): never {
    throw refusal("AsyncLocalStorage.enterWith");
  }
}

class AsyncResource {
  static bind(callback: Callable, _type?: string, self?: unknown): Callable {
    return new AsyncResource().bind(callback, self);
  }

  bind(callback: Callable, self?: unknown): Callable {
    return self === undefined ? callback : callback.bind(self);
  }

  runInAsyncScope(callback: Callable, self: unknown, ...args: unknown[]): unknown {
    return callback.apply(self, args);
  }

  emitDestroy(): this {
    return this;
  }
}

export default withRefusals("async_hooks", { AsyncLocalStorage, AsyncResource });
