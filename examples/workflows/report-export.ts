import { workflow } from "millrace";
import { z } from "zod";

type Job = { id: string; percent: number; url: string | null };

export const reportExport = workflow(
  {
    id: "report-export",
    description: "Ask a slow service for a report, and poll until it is ready",
    input: z.object({ report: z.string().min(1).default("sales") }),
  },
  (start) =>
    start
      .step("request", ({ report }) => reports.request(report))
      .loop(
        "poll",
        async (previous, ctx) => {
          const job = await reports.status(previous);
          ctx.progress({ percent: job.percent });
          return job;
        },
        // The pause is a durable timer, so polling for days holds no memory and survives a restart.
        { until: (job) => job.url !== null, interval: "1s", maxIterations: 600, failureStrategy: "RETRY" },
      )
      .map("link", ({ url }, ctx) => ({ report: ctx.input.report, url })),
);

/** Stands in for the service. A report is ready at the fourth look. */
const reports = {
  request: async (report: string): Promise<Job> => ({
    id: encodeURIComponent(report),
    percent: 0,
    url: null,
  }),
  async status({ id, percent }: Job): Promise<Job> {
    const done = percent + 25;
    return { id, percent: done, url: done < 100 ? null : `https://reports.example.com/${id}.csv` };
  },
};
