import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Locator, Page, Route } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { sharedFolder } from "../support/databases.js";
import { gate } from "../support/engines.js";

/** Builds the console as the package does, once for all test files. Vite refuses two builds of it at a time. */
export const buildConsole = () =>
  sharedFolder("console", (folder) => {
    const command = ["node_modules/vite/bin/vite.js", "build", "server/console", "--outDir", folder];
    return promisify(execFile)(process.execPath, command, {
      env: { ...process.env, NODE_ENV: "production" },
    });
  });

/** Fails the test if the page breaks its content security policy, or asks any other server for anything. */
export function confine(page: Page, origin: string) {
  const breaches: string[] = [];
  page.on("console", (line) => line.text().includes("Content Security Policy") && breaches.push(line.text()));
  page.on("request", (request) => new URL(request.url()).origin !== origin && breaches.push(request.url()));
  onTestFinished(() => expect(breaches).toEqual([]));
}

/**
 * Collects all that the page's scripts receive, from its next navigation on. Answers to `fetch` are copied before
 * the script gets them, since Chromium may have discarded a response's body by the time Playwright asks for it.
 */
export async function recordAnswers(page: Page) {
  const answers: string[] = [];
  page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => answers.push(String(payload))),
  );
  await page.exposeFunction("recordAnswer", (text: string) => void answers.push(text));
  await page.addInitScript(`{
    const send = fetch;
    fetch = async (...request) => {
      const response = await send(...request);
      await recordAnswer(await response.clone().text());
      return response;
    };
  }`);
  return answers;
}

const PATIENTLY = { timeout: 20_000, interval: 25 };

/** An assertion on the texts of all that a locator finds, which is tried until it holds. */
export const expectTexts = (locator: Locator) =>
  expect.poll(async () => (await locator.allTextContents()).map((text) => text.trim()), PATIENTLY);

export const expectText = (locator: Locator) =>
  expect.poll(async () => (await locator.allTextContents()).join(), PATIENTLY);

export const button = (scope: Page | Locator, name: string) =>
  scope.getByRole("button", { name, exact: true });
export const link = (scope: Page | Locator, name: string | RegExp) =>
  scope.getByRole("link", { name, exact: true });
export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const status = (page: Page) => page.getByRole("heading", { level: 1 }).getByRole("status");
/** Those that apply. */
export const commands = (page: Page) => page.locator(".page-header").getByRole("button", { disabled: false });
export const node = (page: Page, id: string) => page.locator(`[data-node="${id}"]`);
export const expectNode = (page: Page, id: string) =>
  expect.poll(() => node(page, id).getAttribute("aria-label"), PATIENTLY);

/** Presses a command's button, and the one that confirms it. */
export async function confirm(page: Page, name: string) {
  await button(page, name).click();
  await button(page.getByRole("dialog"), name).click();
}

export const shownId = (page: Page) => /executions\/([^?]+)/.exec(page.url())?.[1] ?? "";

export const announced = (page: Page) => page.getByRole("log");

export async function signIn(page: Page, key: string) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}

/** Rests the pointer on a control, and returns a click on that spot, whatever is there by then. */
export async function aimAt(control: Locator) {
  await control.hover();
  const { mouse } = control.page();
  return async (clickCount = 1) => {
    await mouse.down({ clickCount });
    await mouse.up({ clickCount });
  };
}

/** Gives the page a touch screen and no pointer that can hover. */
export async function withTouch(page: Page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Emulation.setTouchEmulationEnabled", { enabled: true });
}

export const boxesOf = (locator: Locator) =>
  locator.evaluateAll((elements) => elements.map((element) => element.getBoundingClientRect().toJSON()));

const isFor = (route: Route, mutation: string) =>
  route.request().postData()?.includes(`mutation ${mutation}(`);

/** Requests for a mutation do not leave the page until the returned function is called. */
export async function holdRequests(page: Page, mutation: string) {
  const { opened, open } = gate();
  await page.route("**/graphql", async (route) => {
    if (isFor(route, mutation)) await opened;
    await route.fallback();
  });
  return open;
}

/**
 * The server carries out each request for a mutation, and the page gets no answer. Its clock jumps past the time for
 * which the client retries, so it needs `page.clock.install()`. Returns a function that ends this.
 */
export async function loseAnswers(page: Page, mutation: string) {
  let losses = 0;
  await page.route("**/graphql", async (route) => {
    if (!isFor(route, mutation)) return route.fallback();
    await route.fetch();
    await page.clock.setSystemTime(Date.now() + ++losses * 11_000);
    await route.abort();
  });
  return () => page.unrouteAll({ behavior: "wait" });
}
