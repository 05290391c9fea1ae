import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient as createSocketClient } from "graphql-ws";
import { workflow } from "millrace";
import { createClient } from "millrace/client";
import { serve } from "millrace/server";
import { Pool } from "undici";
import WebSocket from "ws";
import { type Location, payload, STEPS } from "../contender.js";
import { percentile, range, repeat, steadyRate } from "../measuring.js";
import { spawnProbe } from "../probe.js";
import { chain, waiting } from "../workflows.js";
import { checkResult } from "./compared.js";

const now = () => performance.timeOrigin + performance.now();

const stamping = workflow({ id: "stamping", signals: { go: null } }, (start) =>
  start.waitForSignal("wait", "go").step("stamp", now),
);

export async function server(location: Location) {
  return (await serve({ ...location, port: 0, workflows: [chain, waiting, stamping] })).url;
}

/** It ends with this process. */
export const spawnServer = (location: Location) =>
  spawnProbe<string>({ module: "network", name: "server", parameters: location }).result;

export const CHAIN_MUTATION = `mutation ($input: JSON) { start(workflowId: "chain", input: $input) { awaitEnd { result } } }`;

export function poster(origin: string) {
  const pool = new Pool(origin, { connections: 64 });
  return async (query: string, variables: object) => {
    const headers = { "content-type": "application/json" };
    const { body } = await pool.request({
      path: "/graphql",
      method: "POST",
      headers,
      body: JSON.stringify({ query, variables }),
    });
    const { data, errors } = JSON.parse(await body.text());
    assert.equal(errors, undefined);
    return data;
  };
}

export const socketTo = (origin: string) =>
  createSocketClient({
    url: `${origin.replace("http", "ws")}/graphql`,
    webSocketImpl: WebSocket,
    lazy: false,
  });

export async function httpChainRate(location: Location) {
  const post = poster(await spawnServer(location));
  const input = payload();
  const run = async () =>
    checkResult((await post(CHAIN_MUTATION, { input })).start.awaitEnd.result, STEPS, input);
  return STEPS * (await steadyRate(64, run));
}

const EVENTS = `subscription ($id: ID!) { events(executionId: $id) { ... on MessageEmitted { nodeId message { payload } } } }`;

/**
 * The 99th percentile of the time from a step's return, so before its commit, to its event at a subscriber.
 * 1,000 sockets follow so many executions, whose steps return over five seconds.
 */
export async function subscriberDelay({ executions, ...location }: Location & { executions: number }) {
  const origin = await spawnServer(location);
  const client = createClient({ url: `${origin}/graphql` });
  const sockets = range(1000).map(() => socketTo(origin));
  const round = async () => {
    const ids: string[] = [];
    await repeat(executions, 16, async () => ids.push((await client.start("stamping")).id));
    const delays: number[] = [];
    const following = sockets.map(async (socket, index) => {
      type Data = { events: { nodeId?: string; message?: { payload: number } } };
      for await (const { data } of socket.iterate<Data>({
        query: EVENTS,
        variables: { id: ids[index % executions] },
      })) {
        if (data?.events.nodeId === "stamp") delays.push(now() - Number(data.events.message?.payload));
      }
    });
    await sleep(4000);
    await Promise.all(
      ids.map((id, index) => sleep((5000 * index) / executions).then(() => client.get(id).signal("go"))),
    );
    await Promise.all(following);
    assert.equal(delays.length, sockets.length);
    return percentile(delays, 0.99);
  };
  await round();
  return round();
}
