import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let a proxy serve the console under a path of its own.
  base: "./",
  resolve: { conditions: ["millrace-source", ...defaultClientConditions] },
  server: { proxy: { "/graphql": { target: "http://127.0.0.1:4000", ws: true } } },
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    // The content security policy takes fonts and scripts only as files.
    assetsInlineLimit: 0,
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    license: { fileName: "licenses.md" },
    // Directives such as "use client" concern only React's server components.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
  },
});
