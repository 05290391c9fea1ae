import { serve } from "millrace/server";
import type { Page } from "playwright-core";
import { describe, expect, onTestFinished, test } from "vitest";
import { waitingIn } from "../graphql/changing.js";
import { eventually, gate, range, reaches } from "../support/engines.js";
import {
  aimAt,
  announced,
  boxesOf,
  button,
  commands,
  confirm,
  expectNode,
  expectText,
  expectTexts,
  holdRequests,
  link,
  loseAnswers,
  node,
  region,
  shownId,
  status,
} from "./browsing.js";
import { withTwoServers } from "./two-servers.js";
import { broken, contract, echo, payout, risky, shipment, tolerant } from "./workflows.js";

withTwoServers([payout, contract, echo, shipment, tolerant], (site, visit) => {
  const withClock = (page: Page) => page.clock.install();

  async function waitingPayouts(...payees: string[]) {
    const runs = [];
    for (const payee of payees) {
      const run = await site.engine.start(payout, payee);
      onTestFinished(async () => void (await run.cancel()));
      await reaches(run, "WAITING");
      runs.push(run);
    }
    return runs;
  }

  async function failedShipment(parcel: string) {
    broken.add(parcel);
    const run = await site.engine.start(shipment, parcel);
    await run.awaitEnd();
    broken.delete(parcel);
    return run;
  }

  const PAYOUTS = "approvals?workflowId=payout";
  const cards = (page: Page) => page.getByRole("article");
  const countOf = async (input: string) => {
    const { edges } = await site.engine.operations.executions({ workflowId: "echo" });
    const inputs = await Promise.all(edges.map(({ node }) => site.engine.operations.input(node.id)));
    return inputs.filter((each) => each === input).length;
  };

  describe("an approval", () => {
    test("that one of two people answers stays in place, says who did, and takes no second click", async () => {
      const [first, second] = await waitingPayouts("Acme", "Mallory");
      const [kim, sam] = await Promise.all([visit(PAYOUTS), visit(PAYOUTS, "Sam")]);
      const clicks = await Promise.all([kim, sam].map((page) => aimAt(button(page, "Approve").first())));
      await button(sam, "Approve").nth(1).waitFor();
      const before = await boxesOf(cards(sam).getByRole("button"));

      await clicks[0]?.();
      await expectText(cards(kim).first()).toContain("Your answer “approve” was accepted. Approved by Kim.");
      await expectText(cards(sam).first()).toContain("Approved by Kim.");
      expect(await boxesOf(cards(sam).getByRole("button"))).toEqual(before);
      for (const click of clicks) await click();

      await button(sam, "Clear closed").click();
      await expectTexts(cards(sam).locator("pre")).toEqual(['"Mallory"']);
      expect([await first?.result(), await second?.status()]).toEqual(["Acme", "WAITING"]);
    });

    test("tells the loser of a race that their answer did not count", async () => {
      await waitingPayouts("Acme");
      const [kim, sam] = await Promise.all([visit(PAYOUTS), visit(PAYOUTS, "Sam")]);
      const release = await holdRequests(sam, "signal");
      await button(sam, "Reject").click();
      await button(kim, "Approve").click();
      await expectText(cards(kim)).toContain("was accepted");
      release();
      await expectText(cards(sam)).toContain("“reject” came too late, and did not count. Approved by Kim.");
    });

    test("whose answer is lost says so, and then how it closed", async () => {
      await waitingPayouts("Acme");
      const page = await visit(PAYOUTS, "Kim", withClock);
      await loseAnswers(page, "signal");
      await button(page, "Reject").click();
      await expectText(cards(page)).toContain("Your answer “reject” was not confirmed. Rejected by Kim.");
    });

    test("is shown in its own node's panel only, and keeps what was typed through Escape", async () => {
      const run = await site.engine.start(contract, {});
      onTestFinished(async () => void (await run.cancel()));
      await eventually(async () => expect(await run.waits()).toHaveLength(5));
      const page = await visit(`executions/${run.id}?node=finance-check`);
      await expectTexts(cards(page).getByRole("heading", { level: 2 })).toEqual([
        "finance-check waits for finance",
      ]);
      await cards(page).getByLabel("Data as JSON").fill('"in budget"');
      await page.keyboard.press("Escape");
      await node(page, "finance-check").click();
      await button(page.getByRole("complementary", { name: "Node" }), "Approve").click();
      await eventually(async () =>
        expect((await run.history({ types: ["SignalTaken"] })).edges).toMatchObject([
          { node: { nodeId: "finance-check", data: "in budget" } },
        ]),
      );
    });

    test("keeps what was typed, the length of its list and the scroll position through Back", async () => {
      await waitingPayouts(...range(12).map((index) => `P${index}`));
      const page = await visit(PAYOUTS);
      await button(page, "Show more").click();
      const last = cards(page).nth(11);
      await last.getByLabel("Data as JSON").fill('"half written"');
      await last.getByRole("link").hover();
      const before = await boxesOf(last);
      await last.getByRole("link").click();
      await expectText(status(page)).toBe("Waiting");
      await page.goBack();
      await eventually(async () => expect(await boxesOf(last)).toEqual(before));
      expect(await last.getByLabel("Data as JSON").inputValue()).toBe('"half written"');
    });

    test("says when a crash has aborted its execution, and keeps what was typed through the resume", async () => {
      const working = gate();
      const hanging = risky(() => new Promise(() => working.open()));
      const crashing = await serve({ ...site.options, workflows: [hanging], graceMs: 0 });
      const run = await crashing.engine.start(hanging, {});
      await working.opened;
      const page = await visit("approvals?workflowId=risky");
      await cards(page).getByLabel("Data as JSON").fill('"typed before"');
      await crashing.close();
      await expectText(cards(page)).toContain("aborted, and acts on an answer only after a resume");

      await site.engine.operations.load([risky(async () => "done")]);
      const resumed = await site.engine.operations.resume(run.id);
      await link(cards(page), new RegExp(resumed.id.slice(-8))).waitFor();
      await expectTexts(cards(page).getByRole("status")).toEqual([""]);
      await button(page, "Approve").click();
      await site.engine.operations.awaitEnd(resumed.id);
      const { edges } = await site.engine.operations.history({
        executionId: resumed.id,
        types: ["SignalTaken"],
      });
      expect(edges).toMatchObject([{ node: { data: "typed before" } }]);
    });
  });

  describe("a command", () => {
    test("to start takes effect once after a double click, whose second click lands on nothing", async () => {
      const page = await visit("workflows/default/echo");
      await page.getByLabel("Input as JSON").fill('"twice"');
      await button(page, "Start").evaluate((start: HTMLElement) => [start.click(), start.click()]);
      await expectText(announced(page)).toContain("Started");
      await expectText(status(page)).toBe("Succeeded");
      expect(await countOf("twice")).toBe(1);

      await (await aimAt(button(page, "Restart")))(2);
      expect(await page.getByRole("dialog").count()).toBe(0);
    });

    test("to start or restart is not confirmed when its answer is lost, and a second try does it once", async () => {
      const page = await visit("workflows/default/echo", "Kim", withClock);
      await page.getByLabel("Input as JSON").fill('"lost"');
      let restore = await loseAnswers(page, "start");
      await button(page, "Start").click();
      await expectText(page.getByRole("alert")).toContain("Start was not confirmed");
      await restore();
      await link(page, "All executions").click();
      await page.goBack();
      await button(page, "Start").click();
      await expectText(status(page)).toBe("Succeeded");
      expect(await countOf("lost")).toBe(1);

      restore = await loseAnswers(page, "restart");
      await confirm(page, "Restart");
      await expectText(page.getByRole("dialog")).toContain("Restart was not confirmed");
      await restore();
      await button(page, "Try again").dblclick();
      await expectText(announced(page)).toContain("Restarted as");
      expect(await countOf("lost")).toBe(2);
    });

    test("asks before a retry cancels a live execution, and says what a restart from a node runs", async () => {
      broken.add("tolerated");
      const run = await site.engine.start(tolerant, "tolerated");
      onTestFinished(async () => void (await run.cancel()));
      const page = await visit(`executions/${run.id}?node=check`);
      const dialog = page.getByRole("dialog");
      await button(page, "Retry this node").click();
      await expectText(dialog).toContain("has not ended. It is cancelled");
      await button(dialog, "Not now").click();
      await node(page, "manager").click();
      await button(page.getByRole("complementary", { name: "Node manager" }), "Restart from here").click();
      await expectText(dialog).toMatch(/runs “manager” again.*reaches them: “report”.*retried.*: “check”/);
      expect(await run.status()).toBe("WAITING");
    });

    test("keeps its button's place when it no longer applies", async () => {
      const [run] = await waitingPayouts("Acme");
      const page = await visit(`executions/${run?.id}`);
      await cards(page).waitFor();
      const all = page.locator(".page-header").getByRole("button");
      const before = await boxesOf(all);
      await run?.cancel();
      await expectText(status(page)).toBe("Cancelled");
      expect(await boxesOf(all)).toEqual(before);
      await expectText(cards(page)).toContain("It was stopped without an answer.");
    });

    test("undoes a failed execution, shows the undo that fails, and tries that again", async () => {
      const page = await visit(`executions/${(await failedShipment("vase")).id}`);
      const undo = region(page, "Undo");
      await expectTexts(undo.locator(".badge")).toEqual(["Pending", "Pending"]);
      await expectNode(page, "charge").toContain("To undo");
      await button(page, "Restart").click();
      await expectText(page.getByRole("dialog")).toContain("steps that have an undo are undone first");
      await button(page, "Not now").click();
      broken.add("refund");
      await confirm(page, "Undo");
      await expectText(undo).toMatch(/0 of 1 undoneFailed.*charge.*refund is broken/);
      await expectNode(page, "charge").toContain("Undo failed");
      await expectTexts(commands(page)).toEqual(["Restart", "Undo", "Give up the undo"]);
      await confirm(page, "Give up the undo");
      await expectText(undo).toContain("undoneSkipped");
      broken.delete("refund");
      await confirm(page, "Undo");
      await expectText(undo).toContain("1 of 1 undoneDone");
      await expectNode(page, "charge").toContain("Undone");
      await expectTexts(commands(page)).not.toContain("Undo");
    });

    test("to upgrade says that it is being sent, and a second try after a lost answer repeats no node", async () => {
      const { id, run, deploy } = await waitingIn(site, "changing");
      onTestFinished(async () => void (await run.cancel()));
      await deploy("unsafe");
      const page = await visit(`executions/${id}`);
      const dialog = page.getByRole("dialog");
      await button(page, "Upgrade").click();
      await dialog.getByLabel("Run again from").selectOption("tax");
      const restore = await loseAnswers(page, "upgrade");
      const release = await holdRequests(page, "upgrade");
      await button(dialog, "Upgrade").click();
      await expectTexts(dialog.locator(".actions > *")).toEqual(["Sending…", "Close", "Upgrade"]);
      release();
      await expectText(dialog).toContain("Upgrade was not confirmed");
      await restore();
      await button(dialog, "Try again").click();
      await expectText(announced(page)).toContain("had already moved");
      expect((await run.history({ types: ["ExecutionMoved"] })).edges).toHaveLength(1);
    });

    test("to retry leads to its execution after a lost answer, whose events are dated and marked if they are the origin's", async () => {
      const page = await visit(`executions/${(await failedShipment("lamp")).id}`);
      const restore = await loseAnswers(page, "retryNode");
      await button(page, "Retry ship").click();
      await expectText(page.getByRole("dialog")).toContain("Retry ship was not confirmed");
      await restore();
      await button(page, "Try again").click();
      await expectText(announced(page)).toContain("had already been continued");
      await expectNode(page, "ship").toContain("Succeeded");
      await link(page, "Events").click();
      const succeeded = (nodeId: string) => page.locator(".event", { hasText: `${nodeId}Succeeded` });
      await expectText(succeeded("charge")).toContain("In the origin, not run again");
      await expectText(succeeded("ship")).toMatch(/^\w{3} \d+, \d{4}.*Succeeded\s*$/);
    });

    test("to restart leaves a link from the origin", async () => {
      const origin = await site.engine.start(echo, "again");
      await origin.awaitEnd();
      const restart = await origin.restart();
      const page = await visit(`executions/${origin.id}`);
      await link(page.locator(".notice"), restart.id.slice(-8)).click();
      expect(shownId(page)).toBe(restart.id);
    });
  });
});
