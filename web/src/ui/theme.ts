import { saved, Store } from "../store";

/** `light`, `dark`, or empty to follow the system. */
export const chosenTheme = saved("theme");
/** For what cannot take its colours from the style sheet. */
export const isDark = new Store(false);

const system = matchMedia("(prefers-color-scheme: dark)");

function apply(): void {
  document.documentElement.dataset.theme = chosenTheme.get();
  isDark.set(chosenTheme.get() ? chosenTheme.get() === "dark" : system.matches);
}

apply();
chosenTheme.subscribe(apply);
system.addEventListener("change", apply);

/** One of the style sheet's colours, as it is now. */
export function colour(name: string): string {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
