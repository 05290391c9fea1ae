import { workflow } from "millrace";
import { createClient } from "millrace/client";
import { createAccessToken } from "millrace/server";
import { expect, test } from "vitest";
import { recordingLogger } from "../support/engines.js";
import { useServer } from "./test-server.js";

const secret = () => Object.assign(new Error("password=SECRET"), { code: "EAUTH" });
const response = { status: 402, config: { headers: { authorization: "Bearer SECRET" } } };
const WRAPPED = {
  cause: new Error("safe", { cause: secret() }),
  inner: new AggregateError([secret()], "safe"),
};
const WITHOUT_MESSAGE = {
  nested: response,
  flat: { authorization: "Bearer SECRET" },
  key: { SECRET: 1 },
  array: ["SECRET"],
  function: Object.assign(() => {}, { token: "SECRET" }),
  error: Object.assign(new Error(), { message: { token: "SECRET" } }),
};
const THROWN: Record<string, unknown> = {
  ...WRAPPED,
  ...WITHOUT_MESSAGE,
  wrappedResponse: new Error("safe", { cause: response }),
};

const fail = (kind: unknown): number => {
  throw THROWN[kind as string];
};
const unhandled = workflow({ id: "unhandled" }, (start) => start.step("call", fail));
const handled = workflow({ id: "handled" }, (start) =>
  start.step("call", fail).errors.map("report", (_, { metadata }) => ({ ...metadata })),
);
const logger = recordingLogger();
const server = useServer({ workflows: [unhandled, handled], logger });

async function ended(workflowId: string, input: string, rights: object) {
  const { id } = await server.engine.operations.start({ workflowId, input });
  const { token } = await createAccessToken(server.engine, { executionId: id, ...rights });
  const run = createClient({ url: `${server.url}/graphql`, key: token }).get(id);
  await run.awaitEnd();
  return run;
}

test.each(Object.keys(THROWN))("a token without `stacks` sees no secret in a thrown %s", async (kind) => {
  const failed = await ended("unhandled", kind, { outputs: true });
  const run = await ended("handled", kind, { outputs: true });
  expect((await failed.summary()).status).toBe("FAILURE");
  expect(await run.result()).toHaveProperty(["failure.message"]);
  const seen = [failed.summary(), failed.nodes(), failed.history(), run.output("report"), run.history()];
  expect(JSON.stringify(await Promise.all(seen))).not.toContain("SECRET");
});

test.each(Object.keys(WRAPPED))("an errors stream has the name and code of the %s", async (kind) => {
  expect(await (await ended("handled", kind, {})).result()).toHaveProperty(
    ["failure.causes"],
    [{ name: "Error", code: "EAUTH" }],
  );
});

test.each(Object.keys(THROWN))("the log has no secret from a thrown %s", async (kind) => {
  const { id } = await ended("unhandled", kind, {});
  const logged = JSON.stringify(logger.lines.filter((line) => line.executionId === id));
  expect(logged).toContain("An execution failed");
  expect(logged).not.toContain("SECRET");
});

test("a token with `stacks` sees only the top-level fields of an object that is thrown or is a cause", async () => {
  const errorOf = async (kind: string) =>
    (await (await ended("unhandled", kind, { stacks: true })).summary()).error;
  const fields = "{ status: 402, config: [Object] }";
  expect((await errorOf("nested"))?.stack).toBe(fields);
  expect((await errorOf("wrappedResponse"))?.causes).toMatchObject([{ message: fields }]);
});
