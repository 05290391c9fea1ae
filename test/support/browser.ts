import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { skipFor } from "./databases.js";

// The headless shell comes first, because it takes the least CPU.
const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
const folders = (process.env.PATH ?? "").split(delimiter);
const executablePath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);

// These keep it off the network, but for the pages under test.
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/**
 * Runs a suite with one headless Chromium. `open` gives a page that closes with the test, and fails the test if a
 * script of its own throws.
 */
export function withBrowser(suite: (open: (url: string) => Promise<Page>) => void) {
  describe("in Chromium", () => {
    if (!executablePath) return skipFor("Chromium on the PATH");
    let browser: Browser;
    beforeAll(async () => {
      browser = await chromium.launch({ executablePath, args: FLAGS });
    });
    afterAll(() => browser?.close());

    suite(async (url) => {
      const page = await browser.newPage();
      const uncaught: Error[] = [];
      page.on("pageerror", (error) => uncaught.push(error));
      onTestFinished(async () => {
        await page.close();
        expect(uncaught).toEqual([]);
      });
      await page.goto(url);
      return page;
    });
  });
}
