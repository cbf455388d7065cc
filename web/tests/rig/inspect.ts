import type { Page } from "@playwright/test";
import { expect, seriousViolations } from ".";

export const SIZES = { wide: { width: 1440, height: 900 }, phone: { width: 390, height: 780 } };

/** Checks a screen in both themes and at two widths. With SCREENSHOTS set to a folder, it leaves a picture of each. */
export async function inspect(page: Page, name: string) {
  for (const [size, viewport] of Object.entries(SIZES).reverse()) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ["dark", "light"] as const) {
      const screen = `${name}-${size}-${colorScheme}`;
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await expect(page.locator(".loading:visible")).toHaveCount(0);
      expect.soft(await seriousViolations(page), screen).toEqual([]);
      expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), screen).toBe(viewport.width);
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${screen}.png` });
    }
  }
}
