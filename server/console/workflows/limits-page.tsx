import type { DeployedWorkflow, SharedLimit } from "millrace/client";
import type { ReactNode } from "react";
import { isRecord } from "../../../sdk/format/json.js";
import { links } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { countOf, formatCount, formatDuration } from "../ui/numbers.js";
import { PageHeader } from "../ui/page-header.js";
import { Section } from "../ui/section.js";
import { Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { addressOf, nameOf, useWorkflows } from "./use-workflows.js";

const NO_LIMIT = "No limit";
const formatLimit = (limit: number | null): string => (limit === null ? NO_LIMIT : formatCount(limit));

/** A loop has its limit in the options of its target. */
function declares(config: unknown, name: string): boolean {
  if (!isRecord(config)) return false;
  return (isRecord(config.limit) && config.limit.name === name) || declares(config.targetConfig, name);
}

function stepsWith({ name }: SharedLimit, workflows: readonly DeployedWorkflow[]): ReactNode {
  return workflows.flatMap((workflow) =>
    workflow.definition.nodes
      .filter(({ config }) => declares(config, name))
      .map(({ nodeId }) => {
        const link = links.workflow(addressOf(workflow), { node: nodeId });
        return (
          <div key={link}>
            <a href={link}>
              {nameOf(addressOf(workflow))}: {nodeId}
            </a>
          </div>
        );
      }),
  );
}

export function LimitsPage(): ReactNode {
  const shared = useRead(["shared limits"], () => client.sharedLimits(), { everyMs: 2000 });
  const server = useRead(["limits"], () => client.limits(), { everyMs: 5000 });
  const workflows = useWorkflows().value ?? [];
  return (
    <div className="page">
      <PageHeader title="Limits" subtitle="How much may run at once, and what is waiting for its turn.">
        <a className="button" href={links.executions({}, { status: "QUEUED" })}>
          Queued executions
        </a>
      </PageHeader>
      <Section title="Limits that steps share">
        <Loaded reading={shared}>
          {(limits) =>
            limits.length === 0 ? (
              <p className="muted">
                No step has the option <code>limit</code>.
              </p>
            ) : (
              <Table
                label="Shared limits"
                rows={limits}
                keyOf={({ name }) => name}
                columns={{
                  Name: ({ name }) => name,
                  "Rate per key": ({ rate }) =>
                    rate
                      ? `${formatCount(rate.max)} in ${formatDuration(rate.perMs).replace(/ 0 \w+$/, "")}`
                      : NO_LIMIT,
                  "At once per key": ({ concurrency }) => formatLimit(concurrency),
                  Waiting: ({ waiting, waitingKeys }) =>
                    waiting > 0
                      ? `${countOf(waiting, "message")}, ${countOf(waitingKeys, "key")}`
                      : "Nothing",
                  Steps: (limit) => stepsWith(limit, workflows),
                }}
              />
            )
          }
        </Loaded>
      </Section>
      <Section title="Executions at once">
        <Loaded reading={server}>
          {(limits) => (
            <Table
              label="Executions at once"
              rows={
                [
                  ["In all", limits.maxConcurrent],
                  ["In each namespace", limits.maxConcurrentPerNamespace],
                  ["Of each workflow", limits.maxConcurrentPerWorkflow],
                ] as const
              }
              keyOf={([scope]) => scope}
              columns={{
                Scope: ([scope]) => scope,
                Limit: ([, limit]) => formatLimit(limit),
                "Further starts": ([, limit]) =>
                  limit === null
                    ? "Run"
                    : limits.onLimit === "QUEUE"
                      ? `Are queued, up to ${formatCount(limits.queueCapacity)}`
                      : "Are refused",
              }}
            />
          )}
        </Loaded>
      </Section>
    </div>
  );
}
