import { merge, NonRetryableError, workflow } from "millrace";
import { z } from "zod";

const PAGE_SIZE = 50;

const Contact = z.object({ name: z.string().min(1), email: z.email() });

type Row = { line: number; name: string; email: string };
type Page = { rows: Row[]; next: number | null };

export const contactImport = workflow(
  {
    id: "contact-import",
    description: "Read a CRM page by page, save each contact, and report the rows that were set aside",
    input: z.object({ rows: z.int().min(0).max(100_000).default(230).describe("How many rows the CRM has") }),
  },
  (start) => {
    // Each page is a checkpoint, and its rows are at work while the next is fetched.
    const saved = start
      .map("first-page", (): Page => ({ rows: [], next: 0 }))
      .loopStream("pages", ({ next }, ctx) => crm.page(next ?? 0, ctx.input.rows), {
        until: (page) => page.next === null,
        maxIterations: 10_000,
        retry: { maxAttempts: 4 },
      })
      .split("rows", (page) => page.rows)
      .step("save", (row) => addressBook.save(row), {
        concurrency: 16,
        retry: { maxAttempts: 3 },
        // A few bad rows are normal. Thousands mean that the export itself is wrong.
        failureBudget: { maxFailures: 2000 },
      });

    const setAside = saved.errors.map("reason", ({ line }, ctx) => ({
      line,
      reason: ctx.metadata["failure.message"],
    }));

    return merge(
      saved.aggregate("saved-rows", { size: 10_000 }).map("saved", ({ count }) => ({ saved: count })),
      setAside.aggregate("bad-rows", { size: 1000 }).map("set-aside", ({ items }) => ({ setAside: items })),
    );
  },
);

// These stand in for the two systems.

const crm = {
  async page(offset: number, total: number): Promise<Page> {
    const rows = Array.from({ length: Math.min(PAGE_SIZE, total - offset) }, (_, index) => {
      const line = offset + index + 1;
      return { line, name: `Contact ${line}`, email: line % 97 === 0 ? "n/a" : `contact${line}@example.com` };
    });
    return { rows, next: offset + PAGE_SIZE < total ? offset + PAGE_SIZE : null };
  },
};

const addressBook = {
  async save(row: Row): Promise<{ email: string }> {
    const { data, error } = Contact.safeParse(row);
    if (error) throw new NonRetryableError(error.issues.map(({ message }) => message).join("; "));
    return { email: data.email };
  },
};
