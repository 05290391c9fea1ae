import { type ClientOptions, createClient, type ExecutionHandle } from "millrace/client";
import { useApprovals, useCommand, useExecution } from "millrace/react";
import React, { type ActivityProps, StrictMode } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import type { review, TypesOf } from "../client/workflows.js";
import type { chat } from "./chat.js";

const options: ClientOptions = JSON.parse(decodeURIComponent(location.hash.slice(1)));
const client = createClient(options);
const reviews = () => client.workflow<TypesOf<typeof review>>("review");
const root = createRoot(document.body.appendChild(document.createElement("div")));
// React 18 has no Activity.
const Activity = React.Activity ?? (({ children }: ActivityProps) => children);

function Execution({ id }: { id: string | null }) {
  const live = useExecution(reviews(), id, {
    onEvent(event) {
      probe.cursors.push(event.cursor);
      if (probe.onEventThrows) throw new Error("A bug in the listener");
    },
  });
  probe.renders.push({
    asked: id,
    shown: live.execution?.id,
    status: live.execution?.status,
    version: live.execution?.version,
    result: live.result,
  });
  probe.signal = () => live.signal("verdict", { data: { by: "Kim" } });
  probe.send = live.signal as unknown as ExecutionHandle["signal"];
  return <p>{live.error?.message ?? live.execution?.status ?? "Nothing"}</p>;
}

function Chat({ id }: { id: string }) {
  const { execution, progress, signal } = useExecution(client.workflow<TypesOf<typeof chat>>("chat"), id, {
    descendants: true,
    progress: true,
    onEvent: ({ cursor }) => void probe.cursors.push(cursor),
  });
  return (
    <>
      <output>{progress.map(({ data }) => data.token).join(" ")}</output>
      {execution?.waits.map(({ id, name }) => (
        <button key={id} type="button" onClick={() => signal(name)}>
          {name}
        </button>
      ))}
    </>
  );
}

function Approvals() {
  const { approvals, hasMore } = useApprovals(reviews(), { first: 2 });
  return (
    <nav>
      {approvals?.map(({ id, message, answer }) => (
        <button key={id} type="button" onClick={() => answer({ data: { by: "Kim" } })}>
          {message.payload}
        </button>
      ))}
      {hasMore && "…"}
    </nav>
  );
}

function Starter() {
  const { send, result } = useCommand(reviews().start);
  probe.start = async (items) => (await send(items))?.id;
  return <p>{result?.id}</p>;
}

/** What the tests drive and read. */
const probe = {
  client,
  reactVersion: React.version,
  cursors: [] as string[],
  onEventThrows: false,
  renders: [] as {
    asked: string | null;
    shown?: string;
    status?: string;
    version?: string;
    result?: string[];
  }[],
  signal: undefined as (() => Promise<unknown>) | undefined,
  send: undefined as ExecutionHandle["signal"] | undefined,
  start: undefined as ((items: string[]) => Promise<string | undefined>) | undefined,
  show({ ids = [] as (string | null)[], approvals = false, starter = false, chatId = "", hidden = false }) {
    flushSync(() =>
      root.render(
        <StrictMode>
          <Activity mode={hidden ? "hidden" : "visible"}>
            {ids.map((id, place) => (
              <Execution key={place} id={id} />
            ))}
            {approvals && <Approvals />}
            {starter && <Starter />}
            {chatId && <Chat id={chatId} />}
          </Activity>
        </StrictMode>,
      ),
    );
  },
};

export type Probe = typeof probe;
Object.assign(globalThis, { probe });
