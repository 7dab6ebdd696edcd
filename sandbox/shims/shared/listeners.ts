export interface Listener {
  callback: unknown;
  capture: boolean;
  once: boolean;
  removed: boolean;
}

/** The listeners of each `EventTarget`, by type. `node:events` reads them too. */
export const listeners = new WeakMap<object, Map<string, Listener[]>>();

/** Adds a property such as `onabort`. */
export function defineHandler(prototype: object, type: string): void {
  const handlers = new WeakMap<object, unknown>();
  Object.defineProperty(prototype, `on${type}`, {
    configurable: true,
    get(this: object) {
      return handlers.get(this) ?? null;
    },
    set(this: EventTarget, handler: unknown) {
      if (!handlers.has(this)) {
        this.addEventListener(type, (event) => {
          const current = handlers.get(this);
          if (typeof current === "function") current.call(this, event);
        });
      }
      handlers.set(this, handler);
    },
  });
}
