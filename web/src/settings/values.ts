import { api } from "../api/client";
import type { Api } from "../api/types";

export function settingIn({ settings }: Api["Overview"], key: string): Api["Setting"] {
  return settings.find((setting) => setting.key === key) ?? { key, value: null, origins: [] };
}

export function listIn(overview: Api["Overview"], key: string): string[] {
  const { value } = settingIn(overview, key);
  return Array.isArray(value) ? value.map(String) : [];
}

export function inWords(value: unknown): string {
  if (Array.isArray(value)) return value.map(inWords).join(", ");
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
}

/** Without a value, it is taken out of the user's file. */
export function saveSetting(key: string, value?: unknown): Promise<unknown> {
  const params = { path: { key } };
  return value === undefined
    ? api.DELETE("/settings/{key}", { params })
    : api.PUT("/settings/{key}", { params, body: { value } });
}

export function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}
