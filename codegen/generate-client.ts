import { extname } from "node:path";
import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";

export interface GenerateOptions {
  /** TypeScript, JavaScript or JSON files, or folders of them. Every exported workflow is included. */
  readonly paths: readonly string[];
  /** The default is the `tsconfig.json` nearest to each file. */
  readonly tsconfig?: string;
}

export interface GeneratedClient {
  /** One module, which imports only `millrace/client`. The same workflows always produce the same text. */
  readonly code: string;
  /** The keys of `client.workflows`. */
  readonly workflows: string[];
  /** What was left out or became `unknown`, and why. */
  readonly warnings: string[];
  /** The files outside `node_modules` that `code` depends on. */
  readonly sourceFiles: string[];
}

export interface Job {
  readonly options: GenerateOptions;
  readonly replyTo: MessagePort;
}

export type Outcome = { readonly client: GeneratedClient } | { readonly error: Error };

/** The compiler recurses through every node of a chain, and overflows the default stack at about 300 nodes. */
const STACK_MB = 64;

let thread: Worker | undefined;

/**
 * Generates the typed client for some workflows. It runs none of their code, and writes no files. The compiler runs
 * on a worker thread, so a server in this process stays responsive.
 */
export function generateClient(options: GenerateOptions): Promise<GeneratedClient> {
  thread ??= startThread();
  const worker = thread;
  const { port1: replies, port2: replyTo } = new MessageChannel();
  return new Promise((resolve, reject) => {
    const settle = (outcome: Outcome): void => {
      worker.off("error", fail);
      replies.close();
      if ("error" in outcome) reject(outcome.error);
      else resolve(outcome.client);
    };
    const fail = (error: Error): void => settle({ error });
    worker.once("error", fail);
    worker.postMessage({ options, replyTo } satisfies Job, [replyTo]);
    replies.once("message", settle);
  });
}

/** The thread is reused, since a warm compiler is much faster, but it does not keep the process alive. */
function startThread(): Worker {
  const extension = extname(import.meta.url);
  const entry = JSON.stringify(new URL(`thread${extension}`, import.meta.url));
  const loader = JSON.stringify(import.meta.resolve("tsx/esm/api"));
  // Where Millrace runs from its source, the thread needs a loader too.
  const prelude =
    extension === ".ts" ? `import(${loader}).then((tsx) => tsx.register())` : "Promise.resolve()";
  const worker = new Worker(`${prelude}.then(() => import(${entry}))`, {
    eval: true,
    execArgv: [],
    resourceLimits: { stackSizeMb: STACK_MB },
  });
  worker.unref();
  return worker.once("error", () => {
    thread = undefined;
  });
}
