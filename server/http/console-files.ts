import { existsSync } from "node:fs";
import type { RequestListener } from "node:http";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import sirv from "sirv";
import { answer } from "./plain-responses.js";

const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; " +
  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/** Found from the package's root, which is the same whether this runs from `dist` or from source. */
function packagedConsole(): string | undefined {
  try {
    const { resolve: resolvePackage } = createRequire(import.meta.url);
    return join(dirname(resolvePackage("millrace/package.json")), "dist", "console");
  } catch {
    return undefined;
  }
}

const NOT_BUNDLED =
  "The console cannot be bundled. Leave Millrace out of the bundle, as with --external:millrace for esbuild. The API is at /graphql.\n";

export function consoleFiles(folder: string | undefined = packagedConsole()): RequestListener {
  if (folder === undefined) return (_, response) => answer(response, 404, NOT_BUNDLED);
  const files = sirv(resolve(folder), {
    // Looks each file up when it is asked for, so the folder may be built or replaced under a running server.
    dev: true,
    etag: true,
    setHeaders(response) {
      response.setHeader("content-security-policy", POLICY);
      response.setHeader("x-content-type-options", "nosniff");
      response.setHeader("referrer-policy", "no-referrer");
    },
  });
  return (request, response) =>
    files(request, response, () => {
      const built = existsSync(join(folder, "index.html"));
      answer(
        response,
        404,
        `${built ? "There is nothing here." : "The console is not built."} The API is at /graphql.\n`,
      );
    });
}
