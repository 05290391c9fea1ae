import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "millrace";
import { z } from "zod";

export const payroll = workflow(
  {
    id: "payroll",
    input: z.object({ hours: z.array(z.number()) }),
    signals: { approval: z.object({ by: z.string() }) },
  },
  (start) =>
    start
      .split("employees", ({ hours }) => hours)
      .step("payslip", async (hours, ctx) => {
        ctx.progress(`payslip ${ctx.sequenceNumber} of ${ctx.sequenceSize}`);
        await sleep(400);
        return hours * 30;
      })
      .gather("payslips")
      .map("total", (amounts) => amounts.reduce((sum, amount) => sum + amount, 0))
      .waitForSignal("manager", "approval")
      .step("transfer", (total, ctx) => {
        bank.transfer(ctx.idempotencyKey);
        return { paid: total, approvedBy: ctx.metadata["signal.data"].by };
      }),
);

const attempted = new Set<string>();

/** Stands in for a bank that is down the first time that it is asked. */
const bank = {
  transfer(reference: string): void {
    if (attempted.has(reference)) return;
    attempted.add(reference);
    throw new Error("The bank is not answering");
  },
};
