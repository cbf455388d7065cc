import { Store } from "../store";

export type Tone = "plain" | "good" | "caution" | "bad";

export const toasts = new Store<{ text: string; tone: Tone }[]>([]);

/** Bad news stays until it is dismissed. */
export function announce(text: string, tone: Tone = "plain"): void {
  dismiss(text);
  toasts.set([...toasts.get().slice(-3), { text, tone }]);
  if (tone === "plain" || tone === "good") setTimeout(() => dismiss(text), 4000);
}

export function dismiss(text: string): void {
  toasts.set(toasts.get().filter((toast) => toast.text !== text));
}
