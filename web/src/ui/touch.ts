/** Such a device's keyboard has no Shift+Enter, and covers the page when it opens. */
export const isTouch = matchMedia("(pointer: coarse)").matches;
