export interface Limits {
  readonly maxConcurrent: number | null;
  readonly maxConcurrentPerWorkflow: number | null;
  readonly maxConcurrentPerNamespace: number | null;
  readonly onLimit: "QUEUE" | "REJECT";
  readonly queueCapacity: number;
}
