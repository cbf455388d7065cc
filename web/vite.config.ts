import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

/** Its build for browsers decodes through `innerHTML`, which the page's policy forbids. */
const ENTITIES = "decode-named-character-reference";

/** The binary holds each asset only in the form that it is sent in. */
const compress: Plugin = {
  name: "compress",
  writeBundle({ dir = "dist" }) {
    for (const name of readdirSync(join(dir, "assets"))) {
      const file = join(dir, "assets", name);
      writeFileSync(`${file}.gz`, gzipSync(readFileSync(file), { level: 9 }));
      rmSync(file);
    }
  },
};

export default defineConfig({
  plugins: [compress],
  html: { cspNonce: "__NONCE__" },
  resolve: { alias: { [ENTITIES]: createRequire(import.meta.url).resolve(ENTITIES) } },
  build: {
    target: ["chrome123", "firefox121", "safari17.5"],
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    // The libraries' "use client" means nothing without a server that renders.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: "assets/licences.txt" },
  },
  server: {
    proxy: {
      "/api": { target: process.env.IRONHAND_SERVER ?? "http://127.0.0.1:8000", ws: true, changeOrigin: false },
    },
  },
});
