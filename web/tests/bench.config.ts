import { defineConfig } from "@playwright/test";
import usual from "../playwright.config";

export default defineConfig(usual, {
  testDir: ".",
  testMatch: "*.bench.ts",
  outputDir: "../test-results",
  timeout: 900_000,
});
