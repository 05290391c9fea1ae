import { createTestEngine } from "millrace/testing";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { crmSync } from "../workflows/crm-sync.js";
import { contactsOf, startCrm } from "./crm-server.js";

const engine = await createTestEngine({ workflows: [crmSync] });
afterAll(() => engine.close());

const now = () => engine.now().getTime();

async function crmOnTestClock() {
  const crm = await startCrm(now);
  onTestFinished(crm.close);
  return crm;
}

test("a burst of starts makes one sync, with the last input", async () => {
  const { url, calls } = await crmOnTestClock();
  const first = await engine.start(crmSync, { url, pages: 1 });
  for (const pages of [2, 3]) expect((await engine.start(crmSync, { url, pages })).id).toBe(first.id);
  await engine.advance("5s");

  expect(await first.result()).toEqual(contactsOf("customers", 3));
  expect(calls).toHaveLength(3);
});

test("syncs of one tenant share its limit, and get no 429", async () => {
  const { url, refused } = await crmOnTestClock();
  const lists = ["customers", "leads", "partners"];
  const runs = await Promise.all(lists.map((list) => engine.start(crmSync, { url, list, pages: 12 })));
  await engine.advance("10s");

  expect(refused()).toEqual([]);
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(
    lists.map((list) => contactsOf(list, 12)),
  );
});

test("a 429 that another application caused is waited out, by the tenant's other syncs too", async () => {
  const { url, block, calls } = await crmOnTestClock();
  block("acme", now() + 30_000);
  const first = await engine.start(crmSync, { url, pages: 1 });
  await engine.advance("5s");
  const second = await engine.start(crmSync, { url, list: "leads", pages: 1 });
  await engine.advance("1m");

  expect(calls.map(({ status }) => status)).toEqual([429, 200, 200]);
  expect([await first.result(), await second.result()]).toEqual([["customers 0"], ["leads 0"]]);
});

test("the CRM does refuse a caller that ignores its limits", async () => {
  const { url } = await crmOnTestClock();
  const statuses = [];
  for (let count = 0; count < 11; count++) statuses.push((await fetch(`${url}/contacts?tenant=acme`)).status);

  expect(statuses).toEqual([...Array(10).fill(200), 429]);
});
