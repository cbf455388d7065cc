// Differs from one call to the next while the page is changing.
[
  scrollY,
  document.getElementsByTagName("*").length,
  document.documentElement?.textContent.length,
  ...document
    .getAnimations()
    .filter((animation) => animation.effect?.getComputedTiming().endTime < 2000)
    .map((animation) => animation.currentTime),
].join();
