import { useSyncExternalStore } from "react";

/** A value outside React, that components can follow. */
export class Store<T> {
  readonly #listeners = new Set<() => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get = (): T => this.#value;

  set(value: T): void {
    this.#value = value;
    this.#listeners.forEach((listener) => listener());
  }

  subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };
}

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.subscribe, store.get);
}

/** Text that the browser keeps, if it is allowed to. Empty is the same as absent. */
export function saved(key: string, area: "localStorage" | "sessionStorage" = "localStorage"): Store<string> {
  const name = `ironhand.${key}`;
  const store = new Store(attempt(() => window[area].getItem(name)) ?? "");
  store.subscribe(() =>
    attempt(() => (store.get() ? window[area].setItem(name, store.get()) : window[area].removeItem(name))),
  );
  return store;
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
