import { defaultClientConditions, defineConfig, type Plugin } from "vite";

/** `build.license` leaves out what only a worker imports. */
const dagreLicense: Plugin = {
  name: "dagre-license",
  async generateBundle() {
    const entry = await this.resolve("@dagrejs/dagre");
    const source = await this.fs.readFile(`${entry?.id.replace(/dist\/[^/]+$/, "")}LICENSE`);
    this.emitFile({ type: "asset", fileName: "license-dagre.txt", source });
  },
};

export default defineConfig({
  // Relative addresses let a proxy serve the console under a path of its own.
  base: "./",
  plugins: [dagreLicense],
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
