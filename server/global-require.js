// esbuild's ES output cannot load our CommonJS dependencies: its `require` throws unless there is a global one.
// This runs first, and does nothing anywhere else. It is copied as it is, since our own build would rewrite `require`.
import { createRequire } from "node:module";

try {
  if (typeof require === "function") require("node:os");
} catch {
  globalThis.require = createRequire(import.meta.url);
}
