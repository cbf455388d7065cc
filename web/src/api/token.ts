import { saved } from "../store";

/** It is kept for this origin alone, and never in a cookie, which a browser would send to every port of the host. */
export const token = saved("token");

/** From the link that the server printed, or else the text itself. */
export function tokenIn(text: string): string {
  return (text.split("#token=")[1] ?? text).trim();
}

function takeFromAddress(): void {
  if (location.hash.startsWith("#token=")) {
    token.set(tokenIn(location.hash));
    history.replaceState(null, "", location.pathname + location.search);
  }
}

takeFromAddress();
addEventListener("hashchange", takeFromAddress);
