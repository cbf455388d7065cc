// Who is signed in to a team's server. On any other server there is no account, and everything is allowed.
import { queryOptions, useQuery } from "@tanstack/react-query";
import { about, api, data } from "../api/client";
import type { Api } from "../api/types";

export const meQuery = queryOptions({ queryKey: ["settings", "me"], queryFn: () => data(api.GET("/me")) });

export const membersQuery = queryOptions({
  queryKey: ["settings", "members"],
  queryFn: async () => (await data(api.GET("/organisation/members"))).items,
});

export const sharingQuery = (id: string) =>
  queryOptions({ queryKey: ["sharing", id], queryFn: () => data(api.GET("/conversations/{id}/sharing", about(id))) });

export function useAccount(): Api["Account"] | undefined {
  return useQuery({ ...meQuery, staleTime: 10_000 }).data?.account ?? undefined;
}

export function useSharing(id: string): Api["Shared"] | undefined {
  return useQuery({ ...sharingQuery(id), enabled: useAccount() !== undefined, staleTime: 10_000 }).data;
}

/** False if the conversation can only be read. */
export function useCanWork(id: string): boolean {
  return useSharing(id)?.can_work !== false;
}
