import { CalendarClock } from "lucide-react";
import type { NextTick } from "millrace/client";
import type { ReactNode } from "react";
import { links, type WorkflowAddress } from "../app/routes.js";
import { client } from "../app/server.js";
import { type Reading, useRead } from "../app/use-read.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty, Loaded } from "../ui/states.js";
import { StatusBadge } from "../ui/status.js";
import { Table } from "../ui/table.js";
import { formatTime, Moment } from "../ui/time.js";
import { nameOf } from "./use-workflows.js";

const SCHEDULES = "{ workflows { namespace workflowId paused schedules { cron timeZone nextAt } } }";

type Scheduled = WorkflowAddress & { readonly paused: boolean };
type Schedule = Scheduled & NextTick & { readonly key: string };

async function readSchedules(): Promise<Schedule[]> {
  const { workflows } = await client.request<{ workflows: (Scheduled & { schedules: NextTick[] })[] }>(
    SCHEDULES,
  );
  return workflows.flatMap(({ schedules, ...workflow }) =>
    schedules.map((tick, index) => ({ ...workflow, ...tick, key: `${nameOf(workflow)} ${index}` })),
  );
}

function useSchedules(): Reading<Schedule[]> {
  return useRead(["schedules"], readSchedules, { everyMs: 5000 });
}

function pattern({ cron, timeZone }: NextTick): ReactNode {
  return (
    <>
      <code>{cron}</code> ({timeZone ?? "UTC"})
    </>
  );
}

export function SchedulesPage(): ReactNode {
  return (
    <div className="page">
      <PageHeader title="Schedules" subtitle="Workflows that start by themselves, and when they next do." />
      <Loaded reading={useSchedules()}>
        {(schedules) =>
          schedules.length === 0 ? (
            <Empty icon={CalendarClock} title="No workflow has a schedule">
              Give one the option <code>schedules</code>, and it appears here.
            </Empty>
          ) : (
            <Table
              label="Schedules"
              rows={schedules}
              keyOf={({ key }) => key}
              columns={{
                Workflow: (each) => (
                  <>
                    <a className="covering" href={links.workflow(each)}>
                      {nameOf(each)}
                    </a>{" "}
                    {each.paused && <StatusBadge status="PAUSED" />}
                  </>
                ),
                Schedule: pattern,
                "Next tick": ({ nextAt }) => (nextAt ? <Moment at={nextAt} /> : "Never again"),
                "Your time": ({ nextAt }) => nextAt && formatTime(nextAt),
              }}
            />
          )
        }
      </Loaded>
    </div>
  );
}

/** The schedules of one workflow. */
export function NextTicks(address: WorkflowAddress): ReactNode {
  const own = useSchedules().value?.filter((each) => nameOf(each) === nameOf(address));
  return own?.map((each) => (
    <p key={each.key}>
      {pattern(each)}
      {each.nextAt && (
        <>
          , next <Moment at={each.nextAt} />
        </>
      )}
    </p>
  ));
}
