import { useQuery } from "@tanstack/react-query";
import type { DeployedWorkflow } from "millrace/client";
import type { Reading } from "../app/use-read.js";
import { clip } from "../ui/clip.js";
import type { Layout, LayoutRequest } from "./geometry.js";

const LABEL_LENGTH = 24;

function requestFor({ nodes, edges }: DeployedWorkflow["definition"]): LayoutRequest {
  const places = new Map(nodes.map(({ nodeId }, place) => [nodeId, place]));
  const links = edges.map(({ source, target, sourcePort = "*" }) => ({
    source: places.get(source) as number,
    target: places.get(target) as number,
    label: sourcePort === "*" || sourcePort === "default" ? "" : clip(sourcePort, LABEL_LENGTH),
  }));
  return { nodeCount: nodes.length, links };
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
