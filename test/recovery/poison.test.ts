import { paginate } from "millrace/client";
import { expect, test } from "vitest";
import { embedded } from "../support/databases.js";
import { collect, range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { deploymentOn } from "./support/deployment.js";

// The chaos test does the same to several servers on PostgreSQL.
test.runIf(IS_LONG)(
  "a step that always kills its process is left aborted after 5 lives, and takes no other with it",
  {
    timeout: 240_000,
  },
  async () => {
    const world = deploymentOn(await embedded.create());
    const first = await world.serve(["--auto-resume"]);
    const bystanders = await Promise.all(range(12).map(() => first.startHeld("slow", "last life")));
    await first.startHeld("poison", "armed");
    world.open("armed");
    await first.exited;

    for (const life of [2, 3, 4, 5]) {
      // Until now no bystander has made progress either.
      if (life === 5) world.open("last life");
      const doomed = world.spawn(["--auto-resume"]);
      await doomed.exited;
      expect(doomed.child.signalCode).toBe("SIGKILL");
    }

    const { client, awaitingResume } = await world.serve(["--auto-resume"]);
    expect(awaitingResume).toBe(1);
    for (const { id } of bystanders) expect(await client.get(id).result()).toEqual({ gate: "last life" });
    const lives = await collect(paginate((page) => client.executions({ workflowId: "poison", ...page })));
    expect(lives.map(({ status }) => status)).toEqual(Array(5).fill("ABORTED"));
    expect(lives.flatMap(world.stepsOf)).toEqual(Array(5).fill("hold"));
  },
);

test("a pure function that kills its process as its execution wakes is not run again and again", async () => {
  const world = deploymentOn(await embedded.create());
  const first = await world.serve();
  const { id } = await first.client.start("pure-poison");
  await first.exited;
  // It was waiting when the first server died, so it simply goes on, this time as running.
  await world.spawn([]).exited;
  const { client } = await world.serve();
  expect(await client.get(id).status()).toBe("ABORTED");
});
