import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  // Points `millrace` at this repository's source. A project that installs the package needs no configuration.
  resolve: { conditions: ["millrace-source", ...defaultClientConditions] },
});
