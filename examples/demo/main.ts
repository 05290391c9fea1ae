import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createClient, type ExecutionHandle, type WorkflowClient } from "millrace/client";
import { type ServerProcess, startServer } from "./server-process.js";
import type { payroll } from "./workflow.js";

type Payroll = NonNullable<(typeof payroll)["~types"]>;

const announce = (text: string): void => console.log(`\n${text}`);
const show = (text: string): void => console.log(`  ${text}`);

const payrollAt = ({ url }: ServerProcess): WorkflowClient<Payroll> =>
  createClient({ url }).workflow<Payroll>("payroll");

/** Shows a run's progress from a cursor on, until it opens a wait or has reported `lastReport`. */
async function follow(run: ExecutionHandle<Payroll>, after?: string, lastReport?: string): Promise<void> {
  for await (const event of run.events({ after })) {
    if (event.type === "WaitOpened") return show(`waiting at "${event.nodeId}" for ${event.name}`);
    if (event.type !== "ProgressReported") continue;
    show(`working on ${event.data}`);
    if (event.data === lastReport) return;
  }
}

async function tour(): Promise<void> {
  announce("1. Start a payroll run for six employees");
  const { id } = await payrollAt(server).start({ hours: [160, 152, 80, 168, 120, 160] });
  await follow(payrollAt(server).get(id), undefined, "payslip 3 of 6");

  announce("2. Kill the server with SIGKILL, and start another on the same data");
  await server.stop("SIGKILL");
  server = await startServer(dataDir);
  const aborted = payrollAt(server).get(id);
  const { edges: payslips } = await aborted.output("payslip");
  show(`the run is ${await aborted.status()}, with ${payslips.length} payslips recorded`);

  announce("3. Resume it: only the payslip that was cut off is worked on again");
  const resumed = await aborted.resume();
  const { edges: reports } = await aborted.history({ nodeId: "payslip" });
  await follow(resumed, reports.at(-1)?.cursor);

  announce("4. Approve it");
  show((await resumed.signal("approval", { data: { by: "the payroll manager" } })).outcome);

  announce("5. The next node fails");
  const { status, error } = await resumed.awaitEnd();
  show(`${status} at "${error?.nodeId}": ${error?.message}`);

  announce("6. Retry that node: nothing before it runs again, and nobody is asked again");
  const retried = await resumed.retryNode("transfer");
  const result = await retried.result();
  const kept = (await retried.nodes()).filter(({ nodeId, replayed }) => replayed && !nodeId.startsWith("$"));
  show(`kept: ${kept.map(({ nodeId }) => nodeId).join(", ")}`);
  show(`${await retried.status()}: ${JSON.stringify(result)}`);
}

console.log("Starting a server on a throwaway database");
const dataDir = mkdtempSync(join(tmpdir(), "millrace-demo-"));
process.on("exit", () => rmSync(dataDir, { recursive: true, force: true }));
let server = await startServer(dataDir);
await tour().finally(() => server.stop("SIGTERM"));
