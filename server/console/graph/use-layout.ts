import { useQuery } from "@tanstack/react-query";
import type { DeployedWorkflow } from "millrace/client";
import type { Reading } from "../app/use-read.js";
import { clip } from "../ui/clip.js";
import { type Layout, type LayoutRequest, nodeWidth } from "./geometry.js";

const LABEL_LENGTH = 32;

function labelFor(ports: readonly string[]): string {
  const label = ports.join(", ");
  return label === "*" || label === "default" ? "" : clip(label, LABEL_LENGTH);
}

function requestFor({ nodes, edges }: DeployedWorkflow["definition"]): LayoutRequest {
  const places = new Map(nodes.map(({ nodeId }, place) => [nodeId, place]));
  // Several ports between the same two nodes share one line.
  const pairs = new Map<string, { source: number; target: number; ports: string[] }>();
  for (const edge of edges) {
    const [source, target] = [places.get(edge.source) as number, places.get(edge.target) as number];
    const pair = pairs.get(`${source} ${target}`) ?? { source, target, ports: [] };
    pair.ports.push(edge.sourcePort ?? "*");
    pairs.set(`${source} ${target}`, pair);
  }
  const links = [...pairs.values()].map(({ ports, ...ends }) => ({ ...ends, label: labelFor(ports) }));
  return { widths: nodes.map(({ nodeId }) => nodeWidth(nodeId)), links };
}

/** A tangled graph takes seconds, which a worker keeps from freezing the page. */
function layOut(request: LayoutRequest, signal: AbortSignal): Promise<Layout> {
  const worker = new Worker(new URL("./layout-worker.ts", import.meta.url), { type: "module" });
  return new Promise<Layout>((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    worker.onmessage = (event) => resolve(event.data);
    worker.onerror = ({ message }) => reject(new Error(`The graph could not be laid out. ${message ?? ""}`));
    worker.postMessage(request);
  }).finally(() => worker.terminate());
}

export function useLayout({ namespace, id, version, definition }: DeployedWorkflow): Reading<Layout> {
  const { data, error, refetch } = useQuery({
    queryKey: ["layout", namespace, id, version],
    queryFn: ({ signal }) => layOut(requestFor(definition), signal),
    staleTime: "static",
    gcTime: 600_000,
  });
  return { value: data, error, retry: () => void refetch() };
}
