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
function packagedConsole(): string {
  return join(dirname(createRequire(import.meta.url).resolve("millrace/package.json")), "dist", "console");
}

export function consoleFiles(folder: string = packagedConsole()): RequestListener {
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
