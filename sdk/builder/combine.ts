import { DEFAULT_PORT } from "../format/plan.js";
import { type CallSite, callSite } from "./call-site.js";
import { blaming, createStream, outputOf, sourceOf } from "./create-stream.js";
import type { DraftGraph, DraftNode, Outlet } from "./draft-graph.js";
import { nodeCalls } from "./node-calls.js";
import type { NodeRecord } from "./node-records.js";
import { policyConfig } from "./policy-config.js";
import type { Stream } from "./stream.js";
import type { JoinOptions } from "./stream-options.js";
import type { StreamTypes } from "./stream-types.js";

type Joined<Streams extends Record<string, StreamTypes>, IsPartial> = [IsPartial] extends [false]
  ? { -readonly [Field in keyof Streams]: Streams[Field]["~payload"] }
  : { -readonly [Field in keyof Streams]?: Streams[Field]["~payload"] };

type KnownMetadata<Each> = Each extends StreamTypes
  ? unknown extends Each["~metadata"]
    ? never
    : Each["~metadata"]
  : never;

/**
 * A join merges the metadata of its parts. The type keeps each part's known fields, unless that part may be missing.
 */
type JoinedMetadata<
  Streams extends Record<string, StreamTypes>,
  IsPartial,
  Known = KnownMetadata<Streams[keyof Streams]>,
> = [IsPartial] extends [false]
  ? [Known] extends [never]
    ? unknown
    : Known
  : Streams[keyof Streams]["~metadata"];

/** All the messages of several streams, as they come. It adds no node: the next one has several parents. */
export function merge<Streams extends readonly StreamTypes[]>(
  ...streams: Streams
): Stream<
  Streams[number]["~payload"],
  Streams[number]["~scope"],
  Streams[number]["~nodes"],
  Streams[number]["~metadata"]
>;
export function merge(...streams: readonly StreamTypes[]): object {
  const site = callSite(merge);
  const graph = graphOf("merge", streams);
  return createStream({ graph, outlets: streams.flatMap((stream) => outletsOf(graph, stream, site)) });
}

/** Waits for the same message from each stream, and emits one payload with a field for each. */
export function join<
  Id extends string,
  Streams extends Record<string, StreamTypes>,
  IsPartial extends boolean = false,
>(
  id: Id,
  streams: Streams,
  options?: JoinOptions<IsPartial>,
): Stream<
  Joined<Streams, IsPartial>,
  Streams[keyof Streams]["~scope"],
  Streams[keyof Streams]["~nodes"] | NodeRecord<Id, Joined<Streams, IsPartial>>,
  JoinedMetadata<Streams, IsPartial>
>;
export function join(
  id: string,
  streams: Record<string, StreamTypes>,
  { partial, ...policy }: JoinOptions = {},
): object {
  const site = callSite(join);
  const graph = graphOf("join", Object.values(streams));
  const taken = new Set<DraftNode>();
  // A JOIN identifies each field by its parent node, so a pass-through node is added for a field that does not have
  // exactly one parent of its own.
  const parents = Object.entries(streams).map(([field, stream]) => {
    const outlets = outletsOf(graph, stream, site);
    const [first] = outlets;
    if (first && !taken.has(first.node) && outlets.every(({ node }) => node === first.node)) {
      taken.add(first.node);
      return { field, node: first.node, outlets };
    }
    const node = graph.add(`$${id}.${field}`, nodeCalls.node("FILTER", { condition: "true" }), outlets, site);
    return { field, node, outlets: [{ node, port: DEFAULT_PORT }] };
  });
  const fields = Object.fromEntries(parents.map(({ field, node }) => [field, node.id]));
  const config = { fields, partial, ...blaming(graph, site, id, () => policyConfig(policy)) };
  const inputs = parents.flatMap(({ outlets }) => outlets);
  return outputOf(graph, graph.add(id, { type: "JOIN", config }, inputs, site));
}

function graphOf(caller: string, streams: readonly unknown[]): DraftGraph {
  const graph = streams.map(sourceOf).find(Boolean)?.graph;
  if (!graph) throw new TypeError(`${caller} needs at least one stream.`);
  return graph;
}

export function outletsOf(graph: DraftGraph, stream: unknown, site: CallSite): readonly Outlet[] {
  const source = sourceOf(stream);
  if (!source) throw graph.refuse(site, "Expected a stream. Is a port's name misspelt?");
  if (source.graph !== graph) throw graph.refuse(site, "One of these streams belongs to another workflow.");
  return source.outlets;
}
