// What several screens read. Keys begin with what makes them stale: `settings`, `list`, or for one conversation
// `standing` (any event) and `work` (a step).
import { queryOptions } from "@tanstack/react-query";
import { about, api, data } from "./client";

export const serverQuery = queryOptions({ queryKey: ["settings", "server"], queryFn: () => data(api.GET("/server")) });
export const modelsQuery = queryOptions({ queryKey: ["settings", "models"], queryFn: () => data(api.GET("/models")) });
export const profilesQuery = queryOptions({
  queryKey: ["settings", "profiles"],
  queryFn: () => data(api.GET("/profiles")),
});
export const secretsQuery = queryOptions({
  queryKey: ["settings", "secrets"],
  queryFn: () => data(api.GET("/secrets")),
});
export const forgesQuery = queryOptions({ queryKey: ["settings", "forges"], queryFn: () => data(api.GET("/forges")) });
export const settingsQuery = queryOptions({ queryKey: ["settings", "all"], queryFn: () => data(api.GET("/settings")) });

export const snapshotQuery = (id: string) =>
  queryOptions({
    queryKey: ["standing", id, "snapshot"],
    queryFn: () => data(api.GET("/conversations/{id}", about(id))),
  });

export const stepsQuery = (id: string) =>
  queryOptions({
    queryKey: ["work", id, "steps"],
    queryFn: async () => (await data(api.GET("/conversations/{id}/steps", about(id)))).items,
  });

export const attemptsQuery = (id: string) =>
  queryOptions({
    queryKey: ["work", id, "attempts"],
    queryFn: () => data(api.GET("/conversations/{id}/attempts", about(id))),
    // The others' events do not come on this one's socket.
    refetchInterval: ({ state }) => (state.data?.is_open ? 1500 : false),
  });

export const diffQuery = (id: string, step?: number) =>
  queryOptions({
    queryKey: ["work", id, "diff", step],
    queryFn: ({ signal }) =>
      data(api.GET("/conversations/{id}/diff", { params: { path: { id }, query: { step } }, signal })),
  });

export const directoryQuery = (id: string, path: string, step?: number) =>
  queryOptions({
    queryKey: ["work", id, "directory", path, step],
    queryFn: ({ signal }) =>
      data(api.GET("/conversations/{id}/directory", { params: { path: { id }, query: { path, step } }, signal })),
  });
