import { beforeAll, expect, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { eventually, refusal } from "../support/engines.js";
import type { Order } from "./support/business-workflows.js";
import { type Deployment, deploymentOn, type Server } from "./support/deployment.js";
import type { Effect } from "./support/effects.js";
import { auditEffects, NO_VIOLATIONS } from "./support/effects-audit.js";

/** By order number: where each trip is when the server is killed. */
const TRIPS = {
  resumed: { holdsAt: "charge" },
  "given up": { holdsAt: "charge" },
  failed: { failsAt: "charge", holdsAt: "undo charge" },
  cancelled: { holdsAt: "undo hotel" },
} satisfies Record<string, Partial<Order>>;
type OrderNo = keyof typeof TRIPS;

// One kill for all the tests, since each start of a server takes seconds.
eitherDatabase((database) => {
  let world: Deployment;
  let server: Server;
  const ids = new Map<string, string>();
  const trip = (orderNo: OrderNo) => server.client.byKey("trip", orderNo);
  const namesOf = (orderNo: OrderNo, kind: Effect["kind"]) =>
    world
      .effects()
      .filter((effect) => effect.executionId === ids.get(orderNo) && effect.kind === kind)
      .map(({ name }) => name);

  /** Waits for its `onEnd`, and checks all that the executions with its key have done. */
  async function expectEnd(orderNo: OrderNo, expected: object) {
    const last = await trip(orderNo).awaitEnd();
    expect(last).toMatchObject(expected);
    const executions = (await server.client.executions({ key: orderNo })).edges.map(({ node }) => node);
    await eventually(() => {
      const effects = world
        .effects()
        .filter((effect) => executions.some(({ id }) => id === effect.executionId));
      expect(auditEffects({ effects, executions, started: [ids.get(orderNo) as string] })).toEqual(
        NO_VIOLATIONS,
      );
    });
  }

  beforeAll(async () => {
    world = deploymentOn(await database.create());
    server = await world.serve();
    for (const [orderNo, order] of Object.entries(TRIPS))
      ids.set(orderNo, (await server.client.start("trip", { ...order, orderNo })).id);
    await eventually(async () => expect(await trip("cancelled").waits()).toHaveLength(1));
    await trip("cancelled").cancel();
    await eventually(async () => {
      for (const orderNo of ["resumed", "given up"] as const)
        expect(namesOf(orderNo, "done")).toContain("charge");
      expect(namesOf("failed", "undoing")).toEqual(["charge"]);
      expect(namesOf("cancelled", "undoing")).toContain("hotel");
      expect((await trip("cancelled").summary()).undo).toMatchObject({ done: 3 });
    });
    await server.stop("SIGKILL");
    world.open("crash");
    server = await world.serve();
  });

  test("a trip that kill -9 aborted keeps its key and its reservations, and a resume completes it", async () => {
    expect(await trip("resumed").summary()).toMatchObject({ status: "ABORTED", undo: null });
    await expect(server.client.start("trip", { orderNo: "resumed" })).rejects.toEqual(
      refusal("ALREADY_RUNNING"),
    );
    await trip("resumed").signal("paid", { data: "card" });
    const resumed = await trip("resumed").resume();
    expect(await resumed.result()).toBe("card");
    expect(world.stepsOf(resumed)).toEqual(["charge"]);
    await expectEnd("resumed", { status: "SUCCESS", undo: null });
  });

  test("cancelling a trip that kill -9 aborted also undoes the charge that never returned", async () => {
    expect(namesOf("given up", "undoing")).toEqual([]);
    await trip("given up").cancel();
    await expectEnd("given up", { status: "CANCELLED", undo: { status: "DONE", done: 4 } });
  });

  test.each([
    ["failed", "FAILURE", "charge"],
    ["cancelled", "CANCELLED", "hotel"],
  ] as const)(
    "after kill -9, the undo of a %s trip goes on without a resume, and repeats only the attempt that was cut off",
    async (orderNo, status, cutOff) => {
      await expectEnd(orderNo, { status, undo: { status: "DONE", done: 4 } });
      expect(namesOf(orderNo, "undoing").sort()).toEqual(["car", "charge", "flight", "hotel", cutOff].sort());
    },
  );
});
