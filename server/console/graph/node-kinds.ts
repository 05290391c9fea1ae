import {
  Box,
  Combine,
  Flag,
  Funnel,
  Globe,
  Hand,
  IterationCw,
  Layers,
  type LucideIcon,
  Merge,
  Play,
  Repeat,
  Share2,
  ShieldCheck,
  Shuffle,
  Signpost,
  Split,
  SquareFunction,
  Terminal,
  Timer,
  Trash,
  Workflow,
} from "lucide-react";

export interface NodeKind {
  readonly label: string;
  readonly icon: LucideIcon;
}

const KINDS: Readonly<Record<string, NodeKind>> = {
  API_TRIGGER: { label: "Start", icon: Play },
  CONSTANT_SOURCE: { label: "Constant", icon: Play },
  STEP: { label: "Step", icon: SquareFunction },
  MAPPER: { label: "Map", icon: Shuffle },
  VALIDATE: { label: "Validate", icon: ShieldCheck },
  FILTER: { label: "Filter", icon: Funnel },
  BRANCH: { label: "Branch", icon: Signpost },
  RECIPIENT_LIST: { label: "Recipients", icon: Share2 },
  SPLITTER: { label: "Split", icon: Split },
  GATHER: { label: "Gather", icon: Combine },
  AGGREGATE: { label: "Aggregate", icon: Layers },
  JOIN: { label: "Join", icon: Merge },
  DELAY: { label: "Delay", icon: Timer },
  LOOP_PREDICATE: { label: "Loop", icon: Repeat },
  LOOP_STREAM: { label: "Loop stream", icon: Repeat },
  SUB_WORKFLOW: { label: "Sub-workflow", icon: Workflow },
  WAIT_FOR_SIGNAL: { label: "Wait for signal", icon: Hand },
  WAIT_FOR_ANY: { label: "Wait for any signal", icon: Hand },
  TAKE_SIGNALS: { label: "Take signals", icon: Hand },
  CONTINUE_AS_NEW: { label: "Continue as new", icon: IterationCw },
  HTTP_REQUEST: { label: "HTTP request", icon: Globe },
  PROCESS_EXECUTOR: { label: "Process", icon: Terminal },
  RESULT_TERMINAL: { label: "Result", icon: Flag },
  CONSOLE_TERMINAL: { label: "Result", icon: Flag },
  DISCARD_TERMINAL: { label: "Discard", icon: Trash },
};

/** A node type that is not listed here is shown by its name. */
export function kindOf(type: string): NodeKind {
  return KINDS[type] ?? { label: type, icon: Box };
}
