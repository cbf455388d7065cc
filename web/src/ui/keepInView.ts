/** A `ref` for the current one of some tabs that scroll sideways. */
export function keepInView(tab: HTMLElement | null): (() => void) | undefined {
  if (!tab) return;
  const observer = new ResizeObserver(() => tab.scrollIntoView({ block: "nearest", inline: "center" }));
  observer.observe(tab.parentElement ?? tab);
  return () => observer.disconnect();
}
