import { createTestEngine } from "millrace/testing";
import { afterAll, expect, test } from "vitest";
import { contactImport } from "../workflows/contact-import.js";

const engine = await createTestEngine({ workflows: [contactImport] });
afterAll(() => engine.close());

test("every page is read, and the bad rows are set aside with their reasons", async () => {
  const run = await engine.start(contactImport, { rows: 230 });
  const reason = "Invalid email address";

  expect(Object.assign({}, ...(await run.results()))).toEqual({
    saved: 228,
    setAside: [
      { line: 97, reason },
      { line: 194, reason },
    ],
  });
  expect((await run.output("pages")).edges).toHaveLength(5);
});
