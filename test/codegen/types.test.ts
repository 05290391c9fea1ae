import { beforeAll, describe, expect, test } from "vitest";
import { compileUses, generate, tsconfig } from "./project.js";

const FILES = {
  "tsconfig.json": tsconfig({ paths: { "@domain/*": ["./domain/*"] } }),
  "node_modules/money/package.json": '{ "name": "money", "types": "index.d.ts" }',
  "node_modules/money/index.d.ts": `export interface Money { cents: number; currency: "EUR" | "USD" }`,
  "domain/globals.d.ts": "interface Tenant { tenantId: string }",
  "domain/other.ts": "export interface Customer { code: number }",
  "domain/model.ts": `
    import type { Money } from "money";
    export enum Tier { Gold = "gold", Basic = "basic" }
    export const enum Level { Low, High }
    /** Someone who buys. */
    export interface Customer {
      /** As on the invoice. */
      name: string;
      tier?: Tier;
      level: Level | null;
      /** @deprecated Use name. */
      nickname: string | undefined;
      joined: Date;
      credit: Money;
    }
    export interface Tree { label: string; children: Tree[] }
    export type Nested = number | Nested[];
    export interface Linked<Value> { value: Value; next: Linked<Value> | null }
    export interface Endless<Value> { value: Value; left: Endless<[Value]>; right: Endless<{ of: Value }> }
    export class Account {
      #secret = 1;
      id = "";
      get label() { return this.id + this.#secret; }
      close() {}
    }
    export class Decimal { digits = [1]; toJSON() { return "1.5"; } }
  `,
  "workflows/kinds.ts": `
    import { type Json, workflow } from "millrace";
    import { z } from "zod";
    import type * as model from "@domain/model.js";
    import type { Customer } from "@domain/other.js";
    declare function make<Value>(): Value;

    const category = z.object({ name: z.string(), get parts() { return z.array(category); } });

    /** Has one node for each kind of type. */
    export const kinds = workflow(
      {
        id: "kinds",
        input: z.object({
          count: z.number().default(1).describe("How many */ to make"),
          when: z.iso.datetime().transform((text) => new Date(text)),
          category: category.optional(),
        }),
      },
      (start) => {
        start.map("parsed", (input) => ({ count: input.count, when: input.when }));
        start.step("customer", () => make<model.Customer>());
        start.step("namesake", () => make<Customer>());
        start.step("global", () => make<Tenant>());
        start.step("tree", () => make<model.Tree>());
        start.step("nested", () => make<model.Nested>());
        start.step("linked", () => make<model.Linked<Date>>());
        start.step("json", () => make<{ value: Json }>());
        start.step("tuple", () => make<[id: string, at: Date, flag?: boolean, ...rest: (1 | 2)[]]>());
        start.step("lists", () => make<readonly (readonly (string | undefined)[])[]>());
        start.step("records", () => make<{ any: Record<string, Date>; some: Partial<Record<"a" | "b", number>> }>());
        start.step("open", () => make<{ size: number } & Record<\`x-\${string}\`, string>>());
        start.step("branded", () => make<{ id: string & { __brand: "Id" }; code: \`A\\\`\${number}\`; n: -1 }>());
        start.step("instances", () => make<{ account: model.Account; price: model.Decimal }>());
        start.step("nothing", () => {});
        start.step('odd "id" 名前', () => make<{ "a-b": 1; "": 2; __proto__: 3; "*/": 4 }>());
        return start.step("outcome", () => make<{ ok: true; at: Date } | { ok: false; reason: string }>());
      },
    );
  `,
  "workflows/inexpressible.ts": `
    import { workflow } from "millrace";
    import { z } from "zod";
    import type { Endless } from "@domain/model.js";
    import type { Missing } from "not-installed";
    interface Odd { loose: any; big: bigint; map: Map<string, 1>; run: () => void; lost: Missing; deep: Endless<1>; fine: Date }
    export const odd = workflow({ id: "odd", input: z.custom<Odd>() }, (start) => start.step("parse", () => JSON.parse("1")));
  `,
  "workflows/review.ts": `
    import { merge, workflow } from "millrace";
    import { z } from "zod";
    export const review = workflow(
      {
        id: "2nd review",
        input: z.object({ text: z.string() }),
        signals: { verdict: z.object({ by: z.string() }), "go-on": null },
      },
      (start) => {
        start.map("length", ({ text }) => text.length).waitForSignal("gate", "go-on", { decisions: ["now"] });
        const scored = start.waitForSignal("editor", "verdict").step("score", () => ({ stars: 5 }));
        scored.errors.map("log", () => "failed" as const);
        return merge(scored);
      },
    );
    export const idle = workflow({ id: "__proto__" }, (start) => start.map("one", () => 1));
  `,
  "workflows/agent.ts": `
    import { workflow } from "millrace";
    import { z } from "zod";
    const turn = workflow(
      { id: "turn", signals: { refund: z.object({ cents: z.number() }), say: z.string() }, progress: z.object({ token: z.string() }) },
      (start) => start.waitForSignal("ask", "refund").takeSignals("listen", "say", (_, signals) => signals.length),
    );
    export const agent = workflow({ id: "agent" }, (start) => start.subWorkflow("call", turn));
  `,
  "workflows/trip.ts": `
    import { merge, workflow } from "millrace";
    import { z } from "zod";
    export const trip = workflow(
      {
        id: "trip",
        input: z.object({ orderNo: z.string() }),
        signals: { moved: z.object({ days: z.number() }), paid: null },
        key: ({ orderNo }) => orderNo,
      },
      (start) => {
        const { moved, paid } = start.waitForAny("news", ["moved", "paid"]);
        return merge(moved.continueAsNew("again", (trip) => trip), paid.map("booked", () => ({ seats: 2 })));
      },
    );
  `,
  "workflows/plain.json": `\ufeff${JSON.stringify({
    workflowId: "plain",
    nodes: [
      { nodeId: "in", type: "API_TRIGGER" },
      {
        nodeId: "ask",
        type: "WAIT_FOR_SIGNAL",
        config: { signal: "sign-off", decisions: ["yes", "reject"] },
      },
      {
        nodeId: "again",
        type: "LOOP_PREDICATE",
        config: { targetPluginId: "WAIT_FOR_SIGNAL", targetConfig: { signal: "more" } },
      },
      { nodeId: "race", type: "WAIT_FOR_ANY", config: { signals: ["won", "lost"], decisions: ["fairly"] } },
      { nodeId: "out", type: "RESULT_TERMINAL" },
    ],
    edges: [
      { source: "in", target: "ask" },
      { source: "ask", target: "again" },
      { source: "again", target: "race" },
      { source: "race", sourcePort: "won", target: "out" },
    ],
  })}\r\n`,
};

const node = (id: string, type: string) =>
  `same<generated.KindsWorkflow["nodes"][${JSON.stringify(id)}], ${type}>();`;
const REVIEW = `const review = client.workflows["2nd review"]; const run = review.get("id");`;
const TRIP = `const { trip } = client.workflows; const run = trip.byKey("A-17");`;

const AGENT = `const run = client.workflows.agent.get("id");`;

const RIGHT = {
  "a parent has its descendants' signals and progress": `${AGENT}
    await run.signal("refund", { data: { cents: 1 } });
    await run.signal("say", { data: "hello" });
    for await (const event of run.events({ descendants: true })) {
      if (event.type === "ProgressReported") same<typeof event.data, { token: string }>();
    }`,
  "input is what callers send, and nodes see what the schema made of it": `
    same<generated.KindsInput["count"], number | undefined>();
    same<NonNullable<generated.KindsInput["category"]>["parts"][0]["parts"][0]["name"], string>();
    ${node("parsed", "{ count: number; when: string }")}`,
  "unions, with Date as string": `same<generated.KindsResult, { ok: true; at: string } | { ok: false; reason: string }>();`,
  "enums, optional fields, and types from aliased paths and packages": node(
    "customer",
    `{ name: string; tier?: "gold" | "basic"; level: 0 | 1 | null; nickname?: string; joined: string;
       credit: { cents: number; currency: "EUR" | "USD" } }`,
  ),
  "two types of one name": node("namesake", "{ code: number }"),
  "global types": node("global", "{ tenantId: string }"),
  "recursive types": `
    type Nested = number | Nested[];
    interface Linked { value: string; next: Linked | null }
    same<generated.Tree["children"], generated.Tree[]>();
    ${node("tree", "generated.Tree")} ${node("nested", "Nested")} ${node("linked", "Linked")}
    export const json: generated.KindsWorkflow["nodes"]["json"] = { value: [{ a: [null, 1, "b", true] }] };`,
  tuples: node("tuple", "[string, string, (boolean | null)?, ...(1 | 2)[]]"),
  "lists, in which undefined is null": node("lists", "readonly (readonly (string | null)[])[]"),
  records: `
    ${node("records", "{ any: { [key: string]: string }; some: { a?: number; b?: number } }")}
    ${node("open", "{ size: number } & { [key: `x-${string}`]: string }")}`,
  "brands and templates": node("branded", "{ id: string; code: `A\\`${number}`; n: -1 }"),
  "instances, as JSON writes them": node("instances", "{ account: { id: string }; price: string }"),
  "no result is null": node("nothing", "null"),
  "ids and keys that are not identifiers": `
    ${node('odd "id" 名前', '{ "a-b": 1; "": 2; __proto__: 3; "*/": 4 }')}
    same<Awaited<ReturnType<Awaited<ReturnType<typeof client.workflows.__proto__.start>>["result"]>>, number>();`,
  "what JSON cannot hold is unknown": `
    same<generated.OddResult, unknown>();
    same<generated.OddInput, { loose: unknown; big: unknown; map: unknown; run: unknown; lost: unknown; deep: unknown; fine: string }>();`,
  "a start, a signal and a result": `${REVIEW}
    await review.start({ text: "a" }, { priority: 1 });
    await client.workflows.__proto__.start();
    await run.signal("verdict", { data: { by: "a" }, decision: "reject", nodeId: "editor" });
    await run.signal("go-on");
    const result = await (await run.retryNode("score")).result();
    same<typeof result, { stars: number }>();`,
  "a node's output has what it sets aside, even on a side branch": `${REVIEW}
    for await (const { payload } of run.messages("score")) same<typeof payload, { stars: number } | { text: string }>();`,
  "an event narrows by its node": `${REVIEW}
    for await (const event of run.events()) {
      if (event.type === "MessageEmitted" && event.nodeId === "length") same<typeof event.message.payload, number>();
    }`,
  "an approval narrows by its signal": `${REVIEW}
    for (const { node: approval } of (await review.approvals()).edges) {
      if (approval.name === "go-on") await approval.answer({ decision: "now", data: approval.message.payload.toFixed() });
      else await approval.answer({ data: { by: approval.message.payload.text } });
    }`,
  "the hooks take their types from the client": `${REVIEW}
    import { useApprovals, useExecution } from "millrace/react";
    const { result, signal } = useExecution(review, "id");
    same<typeof result, { stars: number } | undefined>();
    await signal("verdict", { data: { by: "a" } });
    const name = useApprovals(review).approvals?.[0]?.name;
    same<typeof name, "verdict" | "go-on" | undefined>();
    await useExecution(client, "id").signal("any");
    await useApprovals(client, { namespace: "a" }).approvals?.[0]?.answer();`,
  "a handle by key, with each signal of a race, and no result from continueAsNew": `${TRIP}
    await trip.start({ orderNo: "A-17" }, { tags: { rush: true }, startAt: new Date(), ifRunning: "replace" });
    await run.signal("moved", { data: { days: 1 } });
    const { executionId } = await run.signal("paid", { keepFor: "1h" });
    same<typeof executionId, string | null>();
    same<Awaited<ReturnType<typeof run.result>>, { seats: number }>();
    for (const { node: approval } of (await trip.approvals()).edges) {
      same<(typeof approval.names)[number], "moved" | "paid">();
      same<typeof approval.message.payload, { orderNo: string }>();
      await approval.answerWith("moved", { data: { days: 1 } });
    }`,
  "each signal of a JSON workflow's race": `
    await client.workflows.plain.byKey(1).signal("won", { decision: "fairly" });
    await client.workflows.plain.byKey(1).signal("lost", { decision: "fairly" });`,
  "a JSON workflow's nodes and signals": `
    const run = await client.workflows.plain.start({ anything: 1 });
    await run.signal("sign-off", { decision: "yes" });
    await run.signal("more", { decision: "whatever" });
    await run.restart("ask");`,
};

const WRONG: Record<string, [use: string, error: RegExp]> = {
  "an unknown workflow": ["client.workflows.nope;", /'nope' does not exist/],
  "missing input": [`${REVIEW} review.start();`, /Expected 1-2 arguments/],
  "ill-typed input": [`${REVIEW} review.start({ text: 1 });`, /'number' is not assignable to type 'string'/],
  "a Date where JSON has text": [
    "client.workflows.kinds.start({ when: new Date() });",
    /'Date' is not assignable/,
  ],
  "an unknown signal": [`${REVIEW} run.signal("verdikt");`, /"verdikt"/],
  "a signal without its data": [`${REVIEW} run.signal("verdict");`, /Expected 2 arguments/],
  "ill-typed signal data": [
    `${REVIEW} run.signal("verdict", { data: { by: 1 } });`,
    /'number' is not assignable/,
  ],
  "a decision that is not allowed": [`${REVIEW} run.signal("go-on", { decision: "approve" });`, /"approve"/],
  "a descendant's signal with ill-typed data": [
    `${AGENT} run.signal("say", { data: 1 });`,
    /'number' is not assignable/,
  ],
  "an unknown signal to a key": [`${TRIP} run.signal("payed");`, /"payed"/],
  "a race's signal with another's data": [
    `${TRIP} (await trip.approvals()).edges[0]?.node.answerWith("moved", { data: { by: "a" } });`,
    /'by' does not exist/,
  ],
  "keepFor without a key": [
    `${TRIP} trip.get("id").signal("paid", { keepFor: "1h" });`,
    /'keepFor' does not exist/,
  ],
  "a decision that a JSON workflow's race does not allow": [
    `client.workflows.plain.get("id").signal("lost", { decision: "badly" });`,
    /"badly"/,
  ],
  "an unknown node": [`${REVIEW} run.retryNode("scor");`, /"scor"/],
  "a field that the result lacks": [`${REVIEW} (await run.result()).moons;`, /'moons' does not exist/],
  "an unknown signal in a hook": [
    `${REVIEW} import { useExecution } from "millrace/react"; useExecution(review, "id").signal("verdikt");`,
    /"verdikt"/,
  ],
  "an unknown node of a JSON workflow": [`client.workflows.plain.get("id").output("nope");`, /"nope"/],
  "an unknown signal of a JSON workflow": [`client.workflows.plain.get("id").signal("nope");`, /"nope"/],
  "types that differ, which shows that the comparison can fail": [
    node("nothing", "any"),
    /Expected 1 arguments/,
  ],
};

let generated: Awaited<ReturnType<typeof generate>>;
let errors: Record<string, string>;

beforeAll(async () => {
  generated = await generate(FILES);
  const wrong = Object.entries(WRONG).map(([name, [use]]) => [name, use]);
  errors = await compileUses(generated.code, { ...RIGHT, ...Object.fromEntries(wrong) });
});

describe("a generated client", () => {
  test("compiles by itself, imports only millrace/client and never says any", () => {
    expect(errors.elsewhere).toBeUndefined();
    expect(generated.code.match(/from ".*"/g)).toEqual(['from "millrace/client"']);
    expect(generated.code).not.toMatch(/\bany\b(?!:)/);
  });

  test.each(Object.keys(RIGHT))("gets right: %s", (name) => {
    expect(errors[name]).toBeUndefined();
  });

  test.each(Object.entries(WRONG))("does not compile %s", (name, [, error]) => {
    expect(errors[name]).toMatch(error);
  });

  test("keeps doc comments and descriptions, which stay comments", () => {
    expect(generated.code).toContain("/** Has one node for each kind of type. */\n  readonly kinds:");
    expect(generated.code).toContain("/** As on the invoice. */\n");
    expect(generated.code).toContain("/** @deprecated Use name. */\n");
    expect(generated.code).toContain("/** How many *\\/ to make */\n  count?: number;");
  });

  test("says where and why a type became unknown", () => {
    expect(generated.warnings.map((warning) => warning.replace(/^.*inexpressible\.ts:7:\d+: /, ""))).toEqual(
      [
        "input.loose is any, or comes from an import that was not found",
        "input.big is of type bigint, which JSON cannot hold",
        "input.map is of type Map<string, 1>, which JSON cannot hold",
        "input.run is a function, which JSON cannot hold",
        "input.lost is any, or comes from an import that was not found",
        "input.deep is a type that nests without end",
        "result is any, or comes from an import that was not found",
        "nodes.parse is any, or comes from an import that was not found",
      ].map((warning) => `${warning}. The client has it as unknown.`),
    );
  });
});
