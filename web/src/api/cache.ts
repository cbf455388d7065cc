import { MutationCache, QueryClient, type QueryKey } from "@tanstack/react-query";
import { announce } from "../ui/toasts";
import { isReachable, Refusal } from "./client";
import { token } from "./token";

/** The `meta` of a mutation whose form shows its error. */
export const INLINE = { showsError: true };

export const cache = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, where the browser's idea of being online says nothing.
    queries: { networkMode: "always", retry: (_, error) => error instanceof Refusal && error.passes, retryDelay: 1500 },
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({
    onError: (error, _variables, _context, mutation) => {
      if (!mutation.meta?.showsError) announce(error.message, "bad");
    },
  }),
});

token.subscribe(() => void cache.resetQueries());

let wasReachable = true;
isReachable.subscribe(() => {
  if (isReachable.get() && !wasReachable) void cache.invalidateQueries(undefined, { cancelRefetch: false });
  wasReachable = isReachable.get();
});

export async function refresh(...queryKey: QueryKey): Promise<void> {
  // A first load is only waited for, and its answer may be from before the change.
  const loading = cache
    .getQueryCache()
    .findAll({ queryKey, fetchStatus: "fetching", predicate: ({ state }) => state.data === undefined });
  await cache.invalidateQueries({ queryKey });
  await cache.invalidateQueries({ predicate: (query) => loading.includes(query) });
}

/** Refreshes at once, and then no more often than the answers come. The last call is never lost. */
export function refresher(pause: number, ...key: QueryKey): () => void {
  let isBusy = false;
  let isWanted = false;
  const work = async (): Promise<void> => {
    isBusy = true;
    while (isWanted) {
      isWanted = false;
      await refresh(...key);
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
    isBusy = false;
  };
  return () => {
    isWanted = true;
    if (!isBusy) void work();
  };
}
