import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import { expect, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { engineWith, eventually, range, sharedEngine } from "../support/engines.js";

const LONG = 10_001;

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  test("a long list keeps its order, numbers and ids", async () => {
    const built = await shared.add(
      workflow({ id: "long" }, (start) =>
        start
          .split("each", () => range(LONG))
          .map("note", (n, { sequenceNumber, sequenceSize, messageId }) => [
            n + 1 === sequenceNumber,
            sequenceSize,
            messageId,
          ])
          .gather("all"),
      ),
    );
    const notes = await (await shared.engine.start(built)).result();
    expect(new Set(notes.map(([inOrder, size]) => `${inOrder} ${size}`))).toEqual(new Set([`true ${LONG}`]));
    expect(new Set(notes.map(([, , id]) => id)).size).toBe(LONG);
  });

  test.each([
    ["an item that is not JSON", () => [...range(LONG), Number.NaN], "is NaN"],
    ["too much in all", () => Array(500).fill("x".repeat(2 ** 20)), "the limit of 384 MiB"],
  ])("nothing is emitted of a long list with %s", async (id, list, message) => {
    const built = await shared.add(
      workflow({ id: id.replaceAll(" ", "-") }, (start) => start.split("each", list)),
    );
    const run = await shared.engine.start(built);
    expect((await run.awaitEnd()).error?.message).toContain(message);
    expect((await run.output("each")).edges).toEqual([]);
  });

  test("a list that is partly emitted goes on after a restart, without another call of its function", async () => {
    let calls = 0;
    const stopped: Promise<void>[] = [];
    const built = workflow({ id: "restarted" }, (start) =>
      start
        .split("each", () => range(3 * LONG).map(() => calls++))
        .map("seen", (n) => {
          if (stopped.length === 0) stopped.push(engine.close());
          return n;
        })
        .gather("all"),
    );
    const options = { ...(await database.create()), workflows: [built] };
    const engine = await createEngine(options);
    const { id } = await engine.start(built);
    await eventually(() => expect(stopped).toHaveLength(1));
    await stopped[0];

    const idle = await createEngine({ ...options, worker: false });
    const [each] = (await idle.get(built, id).nodes()).filter(({ nodeId }) => nodeId === "each");
    await idle.close();
    expect(each?.emitted).toBeLessThan(3 * LONG);
    expect(await (await engineWith(options)).get(built, id).result()).toEqual(range(3 * LONG));
    expect(calls).toBe(3 * LONG);
  });
});
